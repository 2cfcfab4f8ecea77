from firelane_cli.main import main

main(prog_name="firelane")
