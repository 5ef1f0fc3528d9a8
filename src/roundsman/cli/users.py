"""`roundsman user` and `roundsman token`"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from roundsman.cli import options
from roundsman.errors import RoundsmanError

if TYPE_CHECKING:
    from roundsman.site.users import Users

BY = "the command line"

user = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="The people who log in to a site.")
token = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Tokens for programs that call a site's API.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="The name that the user logs in with.")]
RoleName = Annotated[
    Literal["viewer", "operator", "admin"], typer.Option("--role", case_sensitive=False, help="What it may do.")
]


@contextmanager
def _users(site: Path) -> Iterator[Users]:
    from roundsman.site.sitefile import read_settings
    from roundsman.site.store import Store
    from roundsman.site.users import Users

    with closing(Store(site, read_settings(site).storage)) as store:
        yield Users(store)


def _password() -> str:
    """Asked for, or read from a pipe. An option would leave it in the shell's history."""
    if sys.stdin.isatty():
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True, err=True))
    return sys.stdin.readline().rstrip("\r\n")


@user.command("add")
def add_user(site: options.SiteFolder, name: Name, role: RoleName = "viewer") -> None:
    """Add a user. The password is asked for, or read from standard input."""
    from roundsman.site.users import Role

    with _users(site) as users:
        print(f"Added {users.add(name, _password(), Role(role), BY).name}, as {role}.")


@user.command("password")
def set_password(site: options.SiteFolder, name: Name) -> None:
    """Give a user a new password, and log them out."""
    with _users(site) as users:
        users.set_password(name, _password(), BY)


@user.command("role")
def set_role(site: options.SiteFolder, name: Name, role: RoleName) -> None:
    """Give a user another role."""
    from roundsman.site.users import Role

    with _users(site) as users:
        users.set_role(name, Role(role), BY)


@user.command("remove")
def remove_user(site: options.SiteFolder, name: Name) -> None:
    """Remove a user."""
    with _users(site) as users:
        users.remove(name, BY)


@user.command("list")
def list_users(site: options.SiteFolder) -> None:
    """List the users."""
    with _users(site) as users:
        for each in users.listed():
            print(f"{each.role:8}  {each.name}")


@token.command("create")
def create_token(
    site: options.SiteFolder,
    role: RoleName = "viewer",
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="What the journal calls its holder.")
    ] = None,
    expires: Annotated[str | None, typer.Option(metavar="TIME", help="Such as 90d; never if left out.")] = None,
) -> None:
    """Print a new token. It cannot be shown again."""
    from roundsman.settings import parse_duration
    from roundsman.site.users import Role

    try:
        lasts_s = None if expires is None else parse_duration(expires)
    except ValueError as error:
        raise RoundsmanError(f"--expires: {error}") from error
    with _users(site) as users:
        print(users.create_token(name or f"{role} token", Role(role), lasts_s=lasts_s, by=BY))


@token.command("list")
def list_tokens(site: options.SiteFolder) -> None:
    """List the tokens by number."""
    from roundsman.records import iso

    with _users(site) as users:
        for each in users.tokens():
            print(f"{each.id:4}  {each.role:8}  expires {(iso(each.expires_at) or 'never')[:10]:10}  {each.name}")


@token.command("revoke")
def revoke_token(
    site: options.SiteFolder,
    number: Annotated[int, typer.Argument(metavar="NUMBER", min=1, max=2**62, help="As `token list` gives it.")],
) -> None:
    """End a token."""
    with _users(site) as users:
        users.revoke(number, BY)
