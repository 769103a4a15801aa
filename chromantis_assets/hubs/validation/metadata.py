"""The hub's checks of a model's metadata file. Each stops the later ones."""

from pathlib import Path
from typing import Any

import jsonschema
import yaml

from chromantis_assets.hubs.validation.findings import Finding

METADATA_FOLDER = "model-metadata"
METADATA_SUFFIXES = (".yml", ".yaml")
MAX_METADATA_BYTES = 100_000


def check_metadata(path: Path, schema: dict[str, Any] | None) -> list[Finding]:
    """The first failure of a metadata file, if it has one."""
    for is_broken, rule, message in (
        (
            schema is None,
            "metadata_schema_exists",
            "The hub has no model-metadata-schema.json. Run `chromantis ingest`.",
        ),
        (not path.is_file(), "metadata_file_exists", f"There is no file {path}."),
        (path.suffix not in METADATA_SUFFIXES, "metadata_file_ext", "The name must end in .yml or .yaml."),
        (
            path.absolute().parent.name != METADATA_FOLDER,
            "metadata_file_location",
            f"It belongs in {METADATA_FOLDER}/.",
        ),
    ):
        if is_broken:
            return [Finding(rule, message)]
    try:
        if path.stat().st_size > MAX_METADATA_BYTES or _unfolds_past_limit(path.read_bytes()):
            limit = f"{MAX_METADATA_BYTES // 1000} kB, with its aliases written out"
            return [Finding("metadata_file_size", f"{path.name} is over the limit of {limit}. Shorten it.")]
        fields = yaml.safe_load(path.read_bytes())
    except RecursionError:
        return [Finding("metadata_matches_schema", f"{path.name} is nested too deeply. Give it the hub's fields.")]
    except (yaml.YAMLError, ValueError) as error:
        return [Finding("metadata_matches_schema", f"{path.name} is not YAML: {' '.join(str(error).split())}.")]
    return check_fields(fields, schema or {}, path.stem)


def _unfolds_past_limit(content: bytes) -> bool:
    """A few lines of aliases can stand for gigabytes."""
    waiting, size = [yaml.compose(content, yaml.SafeLoader)], 0
    while waiting and size <= MAX_METADATA_BYTES:
        if node := waiting.pop():
            size += len(node.value)
            if isinstance(node, yaml.MappingNode):
                waiting += [part for pair in node.value for part in pair]
            elif isinstance(node, yaml.SequenceNode):
                waiting += node.value
    return size > MAX_METADATA_BYTES


def check_fields(fields: Any, schema: dict[str, Any], model: str) -> list[Finding]:
    """The first failure of a model's metadata: against the hub's schema, or against the model's name."""
    validator = jsonschema.Draft202012Validator(schema, format_checker=jsonschema.FormatChecker())
    if faults := [f"{error.json_path}: {error.message[-200:]}" for error in validator.iter_errors(fields)]:
        return [Finding("metadata_matches_schema", f"{'; '.join(faults)}.")]
    if (own := f"{fields.get('team_abbr')}-{fields.get('model_abbr')}") != model:
        return [Finding("metadata_file_name", f"By its team_abbr and model_abbr, the file must be named {own}.")]
    return []
