from tools.reference import FILE, page

FILE.write_text(page(), encoding="utf-8")
