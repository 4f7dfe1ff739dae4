"""`grade list`: show the built-in assignments."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """This command takes no arguments."""


def run(arguments: argparse.Namespace) -> int:
    from grader.assignment.catalogue import built_in
    from grader.model.messages import Translator

    for assignment in built_in():
        title = Translator(arguments.lang, [assignment.folder])(assignment.settings.title)
        print(f"{assignment.name:<18}{sum(assignment.points.values()):>3g}  {title}")
    return 0
