"""The stages of an episode: probe, mask, training, overlay and scores. And one that is killed."""

import multiprocessing
import signal
import time
from dataclasses import replace

from races.meter import operations_per_token
from sacrebleu import CHRF
from safetensors.torch import load_file

from checks.model import NEW, Project
from checks.report import Figures, Report, require
from orchestrator.engines.pytorch import SharedBase, TorchEngine
from orchestrator.families.weights import Weights, save_weights
from orchestrator.methods.division import probe_setup
from orchestrator.methods.method import Method
from orchestrator.overlays.lineage import save_overlay
from orchestrator.overlays.overlay import Header
from orchestrator.overlays.patch import pruned_percent
from orchestrator.plan.resources import Resources
from orchestrator.precision import BYTES
from orchestrator.store.disk import OnDisk
from orchestrator.training.checkpoints import Checkpoints
from orchestrator.training.loop import Observer, train
from orchestrator.training.memory import TrainableShare, estimate_memory
from orchestrator.training.setup import TrainingSetup
from orchestrator.training.trainer import Trainer
from orchestrator.training.workers import SINGLE_WORKER

_PROBE_FILE = "probe.safetensors"
_CHILD_SECONDS = 300


def check_episode(project: Project, method: Method, report: Report, peak: float) -> None:
    """Leaves the overlay in a folder of the method's name. `peak` is in operations a second."""
    inputs, name = project.inputs, method.name

    def trained(setup: TrainingSetup, load: TrainableShare, figures: Figures) -> Weights:
        weights = check_training(project, setup, load, figures)
        figures["share_of_peak"] = (
            figures["tokens_per_second"] * operations_per_token(inputs) / peak
        )
        return weights

    if method.probed:
        with report.stage(f"{name}/probe") as figures:
            save_weights(
                trained(probe_setup(inputs), TrainableShare(1), figures),
                project.folder / _PROBE_FILE,
            )
    with report.stage(f"{name}/setup"):
        setup = _setup(project, method)
    with report.stage(f"{name}/training") as calm:
        masks = method.patch(inputs, setup, setup.weights).masks if method.fixed_mask else {}
        load = TrainableShare(pruned_percent(masks) / 100) if masks else _share(project, method)
        weights = trained(setup, load, calm)
    if method.probed:
        with report.stage(f"{name}/kill_and_resume") as figures:
            resources = Resources(micro_batch_tokens=calm["micro_batch_tokens"])
            figures["resumed_from_step"] = _kill_half_way(project, method, resources)
            resumed = _train(project, setup, load, resources, {})
            figures["largest_difference"] = max(
                float((resumed[key] - weights[key]).abs().max()) for key in weights
            )
            require(figures["largest_difference"] == 0, "the resumed run ended with other weights")
    with report.stage(f"{name}/overlay") as figures:
        header = Header(
            architecture=inputs.architecture, trained=[NEW, NEW.reverse], retention="exact"
        )
        folder, patch = project.new_folder(name), method.patch(inputs, setup, weights)
        save_overlay(folder, header, patch, inputs.data.vocabulary, on=inputs.start)
        figures["bytes"] = OnDisk(folder).size()
    with report.stage(f"{name}/scoring") as figures:
        view, size = project.lineage(name).view(NEW), project.size
        engine, writer = (
            TorchEngine(view, SharedBase("float32")),
            view.vocabulary.target_tokenizer("cs"),
        )
        found = engine.generate(view, project.sources(view), 4, size.output_tokens, 1)
        outputs, references = [writer.decode(best.ids) for [best] in found], project.lines("cs")
        figures["chrf"] = CHRF().corpus_score(outputs, [references[: size.sentences]]).score


def check_training(
    project: Project, setup: TrainingSetup, load: TrainableShare, figures: Figures
) -> Weights:
    weights = _train(project, setup, load, Resources(), figures)
    before, after = figures["valid_loss"]
    require(after < before, "the validation loss did not fall")
    return weights


def _setup(project: Project, method: Method) -> TrainingSetup:
    probe = load_file(project.folder / _PROBE_FILE) if method.probed else {}
    return method.setup(project.inputs, probe)


def _share(project: Project, method: Method) -> TrainableShare:
    return method.trainable_share(project.inputs.architecture.family.shape)


def _checkpoints(project: Project) -> Checkpoints:
    return Checkpoints(OnDisk(project.folder / "checkpoints"))


def _train(
    project: Project,
    setup: TrainingSetup,
    load: TrainableShare,
    resources: Resources,
    figures: Figures,
    observe: Observer = lambda step, point: None,
) -> Weights:
    """The speed is that of the second half, after the warm-up and beside a checkpoint's writing."""
    inputs, checkpoints = project.inputs, _checkpoints(project)
    architecture, data = inputs.architecture, inputs.data
    trainer = Trainer(architecture, setup, data, project.settings, resources, SINGLE_WORKER)
    before = trainer.validate()
    try:
        weights, curve = train(trainer, 0, checkpoints, resources.checkpoint_seconds, observe)
    finally:
        checkpoints.folder.remove()
    estimate = estimate_memory(
        replace(architecture.family.shape, rows=inputs.old_rows),
        load,
        resources,
        itemsize=trainer.network.dtype.itemsize,
        stored=BYTES[architecture.stored_as],
        on_gpu=trainer.device.type == "cuda",
        new_rows=data.vocabulary.size - inputs.old_rows,
    )
    figures |= {
        "tokens_per_second": curve[-1].tokens_per_second,
        "valid_loss": [before, curve[-1].valid_loss],
        "micro_batch_tokens": trainer.micro_batches.tokens,
        "estimated_bytes": estimate.total(trainer.micro_batches.tokens),
    }
    return weights


def _kill_half_way(project: Project, method: Method, resources: Resources) -> int:
    """Train in another process until SIGKILL ends it. Returns the step of its checkpoint."""
    bare = Project(project.folder, project.size)  # without what this process has cached
    child = multiprocessing.get_context("spawn").Process(
        target=_train_until_killed, args=(bare, method, resources), daemon=True
    )
    child.start()
    child.join(_CHILD_SECONDS)
    code = child.exitcode
    child.kill()
    require(code == -signal.SIGKILL, f"the process that was to be killed ended with {code}")
    require(_checkpoints(project).step > 0, "the killed process left no checkpoint")
    return _checkpoints(project).step


def _train_until_killed(project: Project, method: Method, resources: Resources) -> None:
    def die(step: int, point: object) -> None:
        if step == project.size.steps * 3 // 4:
            while not _checkpoints(project).step:
                time.sleep(0.1)
            signal.raise_signal(signal.SIGKILL)

    _train(project, _setup(project, method), _share(project, method), resources, {}, die)
