"""The `hearth` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from chatapp.base import config
from chatapp.base.errors import RefusalError
from chatapp.ops import address, startup

# Django management commands of our apps. Each gets a migrated database.
COMMANDS = {
    "apikey": "print a new API key for a person",
    "backup": "write the whole installation to one file",
    "export": "print all of a person's data as JSON",
    "import": "add the conversations of a ChatGPT, Open WebUI or Hearth export",
    "invite": "print a one-time link at which a person sets their password",
    "reindex": "build the search index again from the database",
    "rescue": "let a locked-out admin back in",
    "restore": "replace the whole installation with a backup",
    "sync": "keep a knowledge base in step with a folder",
}
_USAGE = {
    "up": "migrate, fetch the model and start everything",
    "engine": "run the engine alone",
    "cluster": "run replicas of the engine on Ray Serve",
    "service": "run one part, as a container does",
    "doctor": "check the hardware, models, services and settings",
    "capacity": "estimate the people served, latency, memory and cost",
    "extract": "print the text that would be indexed for a file",
}
_FOR_DEVELOPERS = {"check", "makemigrations", "shell", "showmigrations"}
_DJANGO_FLAGS = {
    "--force-color",
    "--no-color",
    "--pythonpath",
    "--settings",
    "--traceback",
    "--verbosity",
    "--version",
}


def main(argv: Sequence[str] | None = None) -> NoReturn:
    command, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    _hand_over(command, arguments)
    if command == "doctor":
        _doctor(arguments)
    if command in ("-h", "--help", "help"):
        print(_usage())
        sys.exit(0)
    if command not in _USAGE.keys() | COMMANDS.keys() | _FOR_DEVELOPERS:
        print(f"hearth: there is no command {command!r}.\n\n{_usage()}", file=sys.stderr)
        sys.exit(2)
    try:
        for warning in config.misspellings():
            print(f"hearth: {warning}", file=sys.stderr)
        if command == "up":
            _up(arguments)
        elif command == "service":
            from chatapp.ops.containers.command import main as run_part

            run_part(arguments)
        elif command == "capacity":
            _capacity(arguments)
        elif command == "extract":
            from chatapp.ops import extract

            extract.main(arguments)
        else:
            _manage(command, arguments)
    except (config.ConfigError, RefusalError) as error:
        sys.exit(f"hearth: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
    sys.exit(0)


def _hand_over(command: str, arguments: Sequence[str]) -> None:
    """Runs it and exits, if it is one of the engine's own commands."""
    if command == "engine":
        from inference.server.command import main as run_engine

        sys.exit(run_engine(arguments))
    if command == "cluster":
        from inference.cluster.command import main as run_cluster

        sys.exit(run_cluster(arguments))


def _usage() -> str:
    lines = [f"  {name:10}{purpose}" for name, purpose in (_USAGE | COMMANDS).items()]
    return "\n".join(["usage: hearth COMMAND [--help]", "", *lines])


def _up(arguments: Sequence[str]) -> None:
    from chatapp.ops import endpoint
    from chatapp.ops.supervisor import up

    parser = argparse.ArgumentParser(prog="hearth up", description=_USAGE["up"].capitalize() + ".")
    parser.add_argument(
        "--host",
        default=address.DEFAULT_HOST,
        help="0.0.0.0 lets your network in, over HTTPS (default: %(default)s)",
    )
    parser.add_argument(
        "--port",
        type=address.port,
        default=address.DEFAULT_PORT,
        help="0 picks a free one (default: %(default)s)",
    )
    security = parser.add_mutually_exclusive_group()
    security.add_argument(
        "--cert", type=Path, metavar="FILE", help="serve HTTPS with this certificate chain, in PEM"
    )
    security.add_argument(
        "--plain-http",
        action="store_true",
        help="serve a network without HTTPS, so that passwords cross it in the clear",
    )
    parser.add_argument(
        "--key", type=Path, metavar="FILE", help="the certificate's key, unless its file holds that"
    )
    options = endpoint.Options(**vars(parser.parse_args(arguments)))
    if options.key and not options.cert:
        parser.error("--key needs --cert")
    up(config.load(), options)


def _capacity(arguments: Sequence[str]) -> NoReturn:
    """The settings come first, as flags that the person's own override."""
    from inference.capacity.command import main as estimate

    settings = config.load()
    chosen = {
        "model": settings.model,
        "quantization": settings.quantization,
        "threads": settings.threads,
    }
    flags = [f"--{name}={value}" for name, value in chosen.items() if value]
    sys.exit(estimate([*flags, *arguments]))


def _doctor(arguments: Sequence[str]) -> NoReturn:
    description = _USAGE["doctor"].capitalize() + ". Exits with 1 if it finds a fault."
    parser = argparse.ArgumentParser(prog="hearth doctor", description=description)
    parser.add_argument(
        "--model", help="only compare the engine with transformers, on this model's real weights"
    )
    flags = parser.parse_args(arguments)
    from chatapp.ops.doctor import doctor

    try:
        sys.exit(doctor(flags.model))
    except KeyboardInterrupt:
        sys.exit(130)


def _manage(name: str, arguments: Sequence[str]) -> None:
    startup.start_django()
    from django.core.management import CommandError, get_commands, load_command_class

    from chatapp.ops import schema

    command = load_command_class(get_commands()[name], name)
    if name in COMMANDS:
        # Django's own checks and flags are for developers, and the checks cost a second.
        command.requires_system_checks = []
        command.suppressed_base_arguments = _DJANGO_FLAGS
        # A restore must work on a database that is damaged, or from a newer version.
        if name != "restore" and not {"-h", "--help"} & set(arguments):
            schema.migrate()
    try:  # Without the flag, Django would print the error's class before its message.
        command.run_from_argv(["hearth", name, "--traceback", *arguments])
    except CommandError as error:
        raise RefusalError(error) from None
    except OSError as error:
        if error.filename is None:
            raise
        raise RefusalError(f"{error.filename}: {error.strerror}.") from None
