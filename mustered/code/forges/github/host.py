"""Which GitHub: github.com, an Enterprise Cloud domain or an Enterprise Server."""

import re
from urllib.parse import urlsplit

from mustered.model.errors import Invalid
from mustered.model.frozen import frozen
from mustered.tracker import inputs

_FULL_NAME = re.compile(r"[A-Za-z0-9][\w-]{0,99}/(?!\.\.?$)[\w.-]{1,100}", re.ASCII)
_SCP_STYLE = re.compile(r"(?:[^@/:]+@)?([^@/:]+):(?!//)(.+)")
_DEFAULT_PORTS = (None, 80, 443)


@frozen
class Host:
    url: str = "https://github.com"
    api_url: str = "https://api.github.com"

    @classmethod
    def typed(cls, url: str | None, api_url: str | None = None) -> "Host":
        """From its name, its address or its API's address."""
        text = (url or "").strip() or cls.url
        address = urlsplit(inputs.url(text if "://" in text else f"https://{text}", gets_secret=True))
        name = address.netloc.lower()
        if cloud := re.fullmatch(r"(?:api\.|www\.)?(github\.com|[\w-]+\.ghe\.com)", name):
            web, api = f"https://{cloud[1]}", f"https://api.{cloud[1]}"
        else:
            web, api = f"{address.scheme}://{name}", f"{address.scheme}://{name}/api/v3"
        return cls(web, inputs.url(api_url.strip(), gets_secret=True).rstrip("/") if api_url else api)

    def repository(self, git_url: str) -> str | None:
        """The `owner/name` that a git URL means here."""
        scp_style = _SCP_STYLE.fullmatch(git_url.strip())
        try:
            own = urlsplit(self.url)
            address = urlsplit(f"ssh://{scp_style[1]}/{scp_style[2]}" if scp_style else git_url.strip())
            same_port = address.port == own.port or (address.port in _DEFAULT_PORTS and own.port in _DEFAULT_PORTS)
        except ValueError:
            return None
        is_served = address.scheme in ("ssh", "git") or (address.scheme in ("http", "https") and same_port)
        is_here = address.hostname in (own.hostname, f"www.{own.hostname}", f"ssh.{own.hostname}")
        name = address.path.strip("/").removesuffix(".git")
        return name if is_served and is_here and _FULL_NAME.fullmatch(name) else None


def full_name(text: str) -> str:
    if not _FULL_NAME.fullmatch(name := text.strip()):
        raise Invalid(f"“{text[:200]}” is not a GitHub repository", hint="write it as owner/name")
    return name


def account(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][\w-]{0,99}", name := text.strip().removeprefix("@"), re.ASCII):
        raise Invalid(f"“{text[:200]}” is not a GitHub account", hint="give the name that its address ends in")
    return name
