"""The methods under the names that plans have for them."""

from orchestrator.methods.ablations import NewOnly, OldOnly
from orchestrator.methods.adapter import Adapter
from orchestrator.methods.bvp import Bvp
from orchestrator.methods.delta import Delta
from orchestrator.methods.embeddings import Embeddings
from orchestrator.methods.ewc import Ewc
from orchestrator.methods.finetune import Finetune
from orchestrator.methods.gradual import Gradual
from orchestrator.methods.l2 import L2
from orchestrator.methods.lfr import Lfr
from orchestrator.methods.lora import Lora
from orchestrator.methods.method import Method
from orchestrator.methods.modules import Modules
from orchestrator.methods.pte import Pte
from orchestrator.methods.replay import Replay
from orchestrator.methods.scratch import Scratch
from orchestrator.methods.ump import Ump
from orchestrator.methods.uvp import Uvp

METHODS: dict[str, type[Method]] = {
    "bvp": Bvp,
    "ump": Ump,
    "uvp": Uvp,
    "old-only": OldOnly,
    "new-only": NewOnly,
    "pte": Pte,
    "gradual": Gradual,
    "lora": Lora,
    "adapter": Adapter,
    "delta": Delta,
    "embeddings": Embeddings,
    "scratch": Scratch,
    "finetune": Finetune,
    "replay": Replay,
    "l2": L2,
    "ewc": Ewc,
    "lfr": Lfr,
    "modules": Modules,
}
