"""Lock a batch's output directory for one run, and publish its batch-level files."""

import contextlib
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from rsclass.batching.resume import validate_unmodified
from rsclass.batching.settings import MODEL_FILE
from rsclass.errors import OutputError
from rsclass.io.manifest import STATE_DIRECTORY_NAME, BatchManifest, compute_file_digest
from rsclass.model import Model
from rsclass.model.model import serialise_model
from rsclass.options import Options
from rsclass.pipeline.write import write_sweep
from rsclass.util.atomic import (
    commit_files,
    create_parent_directory,
    lock_output,
    translate_write_errors,
    validate_replaceable,
)
from rsclass.util.paths import StrPath

LEGEND_FILE, SUMMARY_FILE, FAILED_FILE = "legend.csv", "summary.csv", "failed.csv"
MOSAIC_FILE, OVERVIEW_FILE, SWEEP_FILE = "mosaic.vrt", "overview.png", "model.k.png"
REPORT_FILE = "overview.html"
DIGEST_LOG_SUFFIX = ".digests"  # of each worker's journal entries, in the staging directory

_DEFAULT_FILES = (MODEL_FILE, LEGEND_FILE, SUMMARY_FILE, FAILED_FILE, MOSAIC_FILE, OVERVIEW_FILE)


@contextlib.contextmanager
def open_batch_directory(path: Path, options: Options) -> Iterator["BatchDirectory"]:
    """Lock `path`, and replace any staging directory of an earlier run with a new one."""
    if path.exists() and not path.is_dir():
        raise OutputError(f"output={path} is a file; expected a directory.")
    lock_path = path / STATE_DIRECTORY_NAME / "lock"
    with (
        translate_write_errors(path),
        create_parent_directory(lock_path),
        lock_output(path, lock_path),
    ):
        directory = BatchDirectory(path, options)
        with contextlib.closing(directory.manifest):
            for stale_directory in list(lock_path.parent.glob("partial-*")):
                _remove_staging_directory(stale_directory, directory.manifest)
            try:
                directory.staging_directory.mkdir()
                yield directory
            finally:
                _remove_staging_directory(directory.staging_directory, directory.manifest)


def _remove_staging_directory(path: Path, manifest: BatchManifest) -> None:
    """Append the workers' digest logs to the journal, and delete the directory."""
    with contextlib.suppress(OSError):  # the next run retries
        # After the rename, workers that are still running can neither add nor publish files.
        renamed_path = path.rename(path.with_suffix(f".{uuid.uuid4().hex[:6]}"))
        for digest_log in renamed_path.glob(f"*{DIGEST_LOG_SUFFIX}"):
            with digest_log.open("rb") as lines:
                manifest.append_entries(line for line in lines if line.endswith(b"\n"))
        shutil.rmtree(renamed_path, ignore_errors=True)


class BatchDirectory:
    """The output directory of a batch, with its manifest and this run's staging directory."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path, self.options = path, options
        self.manifest = BatchManifest(path)
        self.staging_directory = path / STATE_DIRECTORY_NAME / f"partial-{uuid.uuid4().hex[:12]}"

    def validate_outputs(
        self, inputs: Iterable[StrPath], model_path: StrPath | None, explicit_model: Model | None
    ) -> None:
        """Raise OutputError if a batch-level file would replace an input or a user's file."""
        tracked_files, overwrite = self.manifest.files, self.options.write.overwrite
        untracked_paths = [self.path / name for name in _DEFAULT_FILES if name not in tracked_files]
        model_output = self.path / MODEL_FILE
        is_input = model_path and model_output.exists() and model_output.samefile(model_path)
        if explicit_model and is_input:
            if serialise_model(explicit_model) != serialise_model(Model.load(model_output)):
                raise OutputError(f"{model_output} is an input. Use another output directory.")
            untracked_paths = [path for path in untracked_paths if path != model_output]
        validate_replaceable(untracked_paths, inputs, overwrite)
        if not overwrite:
            for name in self.list_result_files() if self.manifest.settings else tracked_files:
                validate_unmodified([self.path / name], " ".join(tracked_files[name]))

    def start_batch(
        self,
        models: Mapping[str, Model],
        settings: dict[str, object],
        groups: Mapping[str, str] | None = None,
    ) -> None:
        """Replace all batch-level files with `models`, which are by file name."""
        self.manifest.settings, self.manifest.groups = None, {}
        self._publish_models(models, list(self.manifest.files))
        self.manifest.settings, self.manifest.groups = settings, dict(groups or {})
        self.manifest.save()

    def add_models(self, models: Mapping[str, Model], groups: Mapping[str, str]) -> None:
        """Store the models of new groups. `groups` has the model file name of every group."""
        self._publish_models(models, ())
        self.manifest.groups = dict(groups)
        self.manifest.save()

    def _publish_models(self, models: Mapping[str, Model], replaced_names: Iterable[str]) -> None:
        with self.publish_files(replaced_names) as staging_directory:
            for name, model in models.items():
                (staging_directory / name).write_text(serialise_model(model), "utf-8")
            if self.options.fit.k == "auto" and self.options.write.figure:
                write_sweep(staging_directory / SWEEP_FILE, models[MODEL_FILE])

    def list_result_files(self) -> list[str]:
        """Return the names of the existing batch-level files that are derived from the maps."""
        model_files = {MODEL_FILE, SWEEP_FILE, *self.manifest.groups.values()}
        return [name for name in self.manifest.files if name not in model_files]

    @contextlib.contextmanager
    def publish_files(self, replaced_names: Iterable[str]) -> Iterator[Path]:
        """Yield a staging directory, whose files then replace `replaced_names` in the output."""
        staging_directory, tracked_files = self.staging_directory / "batch", self.manifest.files
        staging_directory.mkdir(exist_ok=True)
        yield staging_directory
        digests = {p.name: compute_file_digest(p) for p in sorted(staging_directory.iterdir())}
        validated_names = {*tracked_files, *_DEFAULT_FILES}
        new_paths = [self.path / name for name in digests if name not in validated_names]
        validate_replaceable(new_paths, (), self.options.write.overwrite)
        # Record digests before committing, so that resume identifies both versions as generated.
        for name, digest in digests.items():
            tracked_files[name] = [*tracked_files.get(name, ()), digest]
        self.manifest.save()
        superseded_names = tracked_files.keys() & {*replaced_names, *digests}
        stale_paths = [
            self.path / f"{name}{suffix}"
            for name in superseded_names
            for suffix in (".aux.xml", ".ovr")
        ]
        stale_paths += [self.path / name for name in superseded_names - digests.keys()]
        commit_files(staging_directory, [self.path / name for name in digests], stale_paths)
        for name in superseded_names:
            del tracked_files[name]
        tracked_files.update((name, [digest]) for name, digest in digests.items())
        self.manifest.save()
