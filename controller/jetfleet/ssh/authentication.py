"""Proving who we are: keys first, then a password or the server's own questions."""

from collections.abc import Callable, Iterator
from functools import partial

import paramiko

from jetfleet import questions
from jetfleet.errors import BoardError
from jetfleet.ssh.config import HostConfig
from jetfleet.ssh.identities import Identities
from jetfleet.terminal import prompting

_PASSWORD_TRIES = 3

_accepted: dict[str, str] = {}  # by account and host, so that reconnecting does not ask again


class Authentication:
    """In the shape of Paramiko's AuthStrategy."""

    def __init__(self, config: HostConfig, may_ask: bool, password: str | None, keys_only: bool) -> None:
        self._config = config
        self._may_ask = may_ask and not config.enabled("batchmode")
        self._account = f"{config.label} via {config.text('proxyjump')}{config.expand(config.text('proxycommand'))}"
        self._given, self._keys_only = password, keys_only
        self._methods = ["publickey", "password", "keyboard-interactive"]  # until the server says which it takes
        self._password_tried: str | None = None
        self.password: str | None = None  # set if the login took one
        self.banner = ""  # where a server says why it hangs up: still booting, account expired

    def authenticate(self, transport: paramiko.Transport) -> None:
        identities = Identities(self._config, self._may_ask)
        with identities:
            for attempt in self._attempts(transport, identities):
                try:
                    self._methods = attempt() or self._methods  # what a second factor may be
                except paramiko.BadAuthenticationType as error:
                    self._methods = list(error.allowed_types)
                except paramiko.SSHException as error:
                    banner = getattr(transport.auth_handler, "banner", None) or b""  # get_banner() needs a live link
                    self.banner = " ".join(banner[-300:].decode(errors="replace").split()).rstrip(".")
                    if "timeout" in str(error):
                        raise TimeoutError from None
                    if not transport.is_active():
                        raise self._ended(transport, identities) from None
                if transport.is_authenticated():
                    self.password = self._password_tried
                    if self.password:
                        _accepted[self._account] = self.password
                    return
        raise self._refusal(identities.problems)

    def _attempts(self, transport: paramiko.Transport, identities: Identities) -> Iterator[Callable[[], list[str]]]:
        user = self._config.user
        for key in identities if self._config.enabled("pubkeyauthentication") else ():
            yield partial(transport.auth_publickey, user, key)
            if "publickey" not in self._methods:
                break
        known = self._given or _accepted.get(self._account)
        if self._keys_only or not (known or self._may_ask):
            return
        yield partial(transport.auth_none, user)  # its refusal lists the methods that are left
        for typed in [False] * bool(known) + [True] * _PASSWORD_TRIES * self._may_ask:
            if "password" in self._methods and self._config.enabled("passwordauthentication"):
                if not (password := self._ask(f"{self._config.label}, password: ") if typed else known):
                    return
                self._password_tried = password
                yield partial(transport.auth_password, user, password, fallback=False)
            elif "keyboard-interactive" in self._methods and self._config.enabled("kbdinteractiveauthentication"):
                yield partial(transport.auth_interactive, user, partial(self._answer, None if typed else known))

    def _answer(self, known: str | None, title: str, instructions: str, prompts: list[tuple[str, bool]]) -> list[str]:
        answers = []
        with prompting():
            for prompt, echo in prompts:
                is_password = "password" in prompt.lower()
                question = " ".join(filter(None, [f"{self._config.label}:", title, instructions, prompt]))
                answers.append(known if known and is_password else self._ask(question, secret=not echo) or "")
                if is_password:
                    self._password_tried = answers[-1]
        return answers

    def _ask(self, question: str, secret: bool = True) -> str | None:
        return questions.ask(question, secret) if self._may_ask else None

    def _ended(self, transport: paramiko.Transport, identities: Identities) -> Exception:
        """A server that has heard too many wrong keys says goodbye. Otherwise the link dropped."""
        if getattr(transport, "goodbye", False):
            advice = "the server ended the login; with many keys, set IdentityFile and IdentitiesOnly for this host"
            return self._refusal([*identities.problems, advice])
        return EOFError()

    def _refusal(self, problems: list[str]) -> BoardError:
        what = "the password" if self._password_tried else "the login"
        notes = f" ({'; '.join(problems)})" if problems else ""
        fix = " and the password" if self._password_tried else "; `ctl add` installs a key after one password login"
        return BoardError(f"{self._config.label} refused {what}{notes}. Check the user name{fix}.")
