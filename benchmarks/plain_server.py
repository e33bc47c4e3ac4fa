"""CTranslate2 behind a plain web server: a model for each language, and a call for each request.

python benchmarks/plain_server.py FOLDER     # which holds exports, each named by its language
"""

import os
import socket
import sys
from pathlib import Path

import ctranslate2
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from tokenizers import Tokenizer


class Request(BaseModel):
    q: list[str]
    target: str


def app_of(exports: list[Path]) -> FastAPI:
    """A decoder for each core, since every request is a batch of its own."""
    app, threads = FastAPI(), {"inter_threads": os.cpu_count(), "intra_threads": 1}
    models = {folder.name: ctranslate2.Translator(str(folder), **threads) for folder in exports}
    tokenizers = {f.name: Tokenizer.from_file(str(f / "tokenizer.json")) for f in exports}

    @app.post("/translate")
    def translate(request: Request) -> dict[str, list[str]]:
        tokenizer = tokenizers[request.target]
        sources = [list(map(tokenizer.id_to_token, tokenizer.encode(t).ids)) for t in request.q]
        results = models[request.target].translate_batch(sources, beam_size=4)
        return {"translatedText": [tokenizer.decoder.decode(r.hypotheses[0]) for r in results]}

    return app


if __name__ == "__main__":
    config = uvicorn.Config(app_of(sorted(Path(sys.argv[1]).iterdir())), log_level="warning")
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(config).run([listener])
