"""Showing users' own text at a terminal, and asking questions there."""

import sys

import click

from aml_pipeline.propose.interview import Question, as_text


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that a terminal obeys none of them."""
    return "".join(
        character if character.isprintable() or character == "\n" else repr(character)[1:-1]
        for character in text
    )


def show(text: str) -> None:
    click.echo(printable(text))


def is_terminal() -> bool:
    """Whether somebody can both see a question and answer it."""
    return sys.stdin.isatty() and sys.stdout.isatty()


def ask_at_terminal(question: Question) -> list[str]:
    """No choice is the default, so that pressing Enter cannot accept a guess."""
    names = list(question.choices)
    show(f"\n{question.setting}: choose {question.wanted}.")
    for number, name in enumerate(names, start=1):
        show(f"{number:>4}  {as_text(name):<24}  {question.choices[name]}".rstrip())

    def parse(answer: str) -> list[str]:
        words = [answer] if answer in names or not question.takes_several else answer.split(",")
        chosen = [_find_choice(word.strip(), names) for word in words if word.strip()]
        return list(dict.fromkeys(chosen))

    how = "Numbers or names, with commas" if question.takes_several else "A number or a name"
    chosen: list[str] = click.prompt(
        f"{how} (Enter if you do not know)", default="", show_default=False, value_proc=parse
    )
    return chosen


def _find_choice(word: str, names: list[str]) -> str:
    by_number = {str(number): name for number, name in enumerate(names, start=1)}
    if word in by_number:
        return by_number[word]
    if word in names:
        return word
    raise click.BadParameter(f"{word!r} is not a choice. Type a number from 1 to {len(names)}.")
