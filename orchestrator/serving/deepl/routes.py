"""All of DeepL's routes."""

from fastapi import FastAPI

from orchestrator.serving.deepl.account import account_routes
from orchestrator.serving.deepl.calls import Calls
from orchestrator.serving.deepl.documents import document_routes
from orchestrator.serving.deepl.glossaries import glossary_routes
from orchestrator.serving.deepl.text import text_routes
from orchestrator.serving.files import FileService
from orchestrator.serving.options import Keys
from orchestrator.serving.service import Service


def add_deepl_routes(api: FastAPI, service: Service, files: FileService, keys: Keys) -> None:
    calls = Calls(service, keys)
    for router in (
        text_routes(calls),
        document_routes(calls, files),
        glossary_routes(calls),
        account_routes(calls),
    ):
        api.include_router(router, tags=["DeepL"])
