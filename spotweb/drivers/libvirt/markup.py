"""XML built as a tree, so that no value can become markup."""

from xml.etree.ElementTree import Element, tostring


def tag(name: str, /, *content: Element | str | int, **attributes: str) -> Element:
    element = Element(name, attributes)
    for item in content:
        if isinstance(item, Element):
            element.append(item)
        else:
            element.text = str(item)
    return element


def document(name: str, /, *content: Element, **attributes: str) -> str:
    return tostring(tag(name, *content, **attributes), encoding="unicode")
