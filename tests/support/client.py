"""Submitting forms with Django's test client."""

from uuid import uuid4

from django.test.client import MULTIPART_CONTENT, Client
lazy from bs4 import BeautifulSoup


class FormClient(Client):
    """Gives each form POST a new request key, as a newly loaded page would, unless it has one."""

    def post(self, path, data=None, content_type=MULTIPART_CONTENT, *args, **kwargs):
        if content_type is MULTIPART_CONTENT:
            data = {"request_key": uuid4().hex, **(data or {})}
        return super().post(path, data, content_type, *args, **kwargs)


def read_form(response, selector):
    """The action and hidden fields of the form that holds the first element matching the CSS `selector`."""
    element = BeautifulSoup(response.text, "html.parser").select_one(selector)
    form = element if element.name == "form" else element.find_parent("form")
    fields = {field["name"]: field.get("value", "") for field in form.select("input[type=hidden]")}
    return element.get("formaction") or form.get("action") or response.request["PATH_INFO"], fields
