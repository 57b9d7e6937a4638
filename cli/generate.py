"""`swot generate`: the job of a transformer's training iteration."""

from argparse import ArgumentParser, Namespace

from ..models.files import load_fabric
from ..models.storage import check_writable
from ..workloads.transformer import Transformer, generate
from .import_trace import add_fabric_and_output, deliver


def add_arguments(parser: ArgumentParser) -> None:
    add_fabric_and_output(parser, needs_fabric=True)
    for name, field in Transformer.model_fields.items():
        flag, purpose = f"--{name.replace('_', '-')}", field.description
        if field.annotation is bool:
            parser.add_argument(flag, action="store_true", default=None, help=purpose)
        elif field.is_required() or field.default is None:
            parser.add_argument(flag, required=field.is_required(), metavar="N", help=purpose)
        else:
            metavar = "NAME" if field.annotation is str else "N"
            parser.add_argument(flag, metavar=metavar, help=f"{purpose} (default: {field.default})")


def run(options: Namespace) -> int:
    check_writable(options.output, [options.fabric])
    given = {name: getattr(options, name) for name in Transformer.model_fields}
    model = Transformer.model_validate(given)
    return deliver(generate(model, load_fabric(options.fabric)), options.output)
