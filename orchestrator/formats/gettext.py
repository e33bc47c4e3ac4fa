"""What reading gettext's catalogues and translating them have in common."""


def plural_context(context: str, form: int) -> str:
    """The context under which a translation memory keeps `msgstr[form]` of an entry."""
    return f"{context}[{form}]"
