"""The editor's form as a browser would post it, without a browser."""

from html.parser import HTMLParser

from firelane_contracts import jsontext


class Form(HTMLParser):
    def __init__(self, deployment, path, answer):
        super().__init__()
        assert answer.status_code == 200, answer.text
        self.deployment, self.path, self.html = deployment, path, answer.text
        self.values, self.errors, self.options = {}, {}, {}
        self._open = self._errors_of = self._select = None
        self.feed(answer.text)

    @classmethod
    def at(cls, deployment, path, token=None, **posted):
        form = cls(deployment, path, send(deployment, path, posted, token))
        form.token = token
        return form

    @property
    def draft(self):
        return jsontext.loads(self.values["draft"])

    def send(self, do, typed=None):
        assert not (typed or {}).keys() - self.values.keys(), sorted(self.values)
        values = {name: text.replace("\n", "\r\n") for name, text in (self.values | (typed or {})).items()}
        return send(self.deployment, self.path, values | {"do": do}, self.token)

    def press(self, do, typed=None):
        form = Form(self.deployment, self.path, self.send(do, typed))
        form.token = self.token
        return form

    def handle_starttag(self, tag, pairs):
        attributes = dict(pairs)
        name = attributes.get("name")
        if tag == "input" and name:
            if attributes.get("type") == "hidden":
                self.values[name] = attributes["value"]
            elif attributes.get("type") not in ("checkbox", "radio") or "checked" in attributes:
                self.values[name] = attributes["value"].replace("\n", "").replace("\r", "")
            else:
                self.values.setdefault(name, "")
        elif tag == "textarea":
            self._open, self.values[name] = name, ""
        elif tag == "select":
            self._select, self.options[name] = name, []
        elif tag == "option" and self._select:
            self.options[self._select].append(attributes["value"])
            if "selected" in attributes or len(self.options[self._select]) == 1:
                self.values[self._select] = attributes["value"]
        elif attributes.get("class") == "errors":
            self._errors_of = attributes["data-for"]

    def handle_data(self, text):
        if self._open:
            self.values[self._open] += text.replace("\r\n", "\n").replace("\r", "\n").removeprefix("\n")
        elif self._errors_of and text.strip():
            self.errors[self._errors_of] = self.errors.get(self._errors_of, "") + text

    def handle_endtag(self, tag):
        if tag in ("textarea", "select", "div"):
            self._open = self._select = self._errors_of = None


def send(deployment, path, posted=None, token=None):
    headers = {"authorization": f"Bearer {token or deployment.token}"}
    method = "POST" if posted else "GET"
    return deployment.http.request(method, deployment.url + path, data=posted or None, headers=headers)
