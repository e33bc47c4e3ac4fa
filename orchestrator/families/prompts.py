"""The prompts that published translation models were tuned with."""

# TranslateGemma's chat template takes language codes and no plain message, so this is the whole.
TRANSLATE_GEMMA = (
    "<start_of_turn>user\nYou are a professional {source} ({source_code}) to {target} "
    "({target_code}) translator. Your goal is to accurately convey the meaning and nuances of the "
    "original {source} text while adhering to {target} grammar, vocabulary, and cultural "
    "sensitivities.\nProduce only the {target} translation, without any additional explanations "
    "or commentary. Please translate the following {source} text into {target}:\n\n\n{text}"
    "<end_of_turn>\n<start_of_turn>model\n"
)
TOWER_PLUS = (
    "Translate the following {source} source text to {target}:\n{source}: {text}\n{target}: "
)


def known_prompt(checkpoint: str, chat_template: str) -> str | None:
    """TranslateGemma is known by its template. Tower+ has a usual one, and is known by its name."""
    if "source_lang_code" in chat_template and "<start_of_turn>" in chat_template:
        return TRANSLATE_GEMMA
    return TOWER_PLUS if "tower-plus" in checkpoint.lower() else None
