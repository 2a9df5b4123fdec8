"""Opening a model file as the kind of model that it holds."""

from bigram.counts import CountsModel
from bigram.files import VERSION, FilePath, read_fields, read_tally, require
from bigram.neural import NeuralModel


def load(path: FilePath) -> CountsModel | NeuralModel:
    """The model that `save` or `bigram train -o` wrote to `path`."""
    fields = read_fields(path)
    if fields.get("version") != VERSION:
        raise ValueError(
            f"{path} has format version {fields.get('version')!r:.20}, "
            f"and this release reads version {VERSION}: upgrade gradwalk"
        )
    try:
        require(fields["model"] in ("counts", "neural"), "model")
        kind = CountsModel if fields["model"] == "counts" else NeuralModel
        return kind.from_fields(read_tally(fields), fields)
    except KeyError as error:
        raise ValueError(f"{path} is damaged: it has no {error}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
