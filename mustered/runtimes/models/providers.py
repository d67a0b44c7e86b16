"""Finding a model provider by its name, and checking a new one."""

from mustered.model.connections import Provider, ProviderKind
from mustered.model.errors import Invalid, NotFound, suggest
from mustered.model.names import parse_choice
from mustered.store.session import Session
from mustered.store.state.records import PROVIDERS
from mustered.tracker import inputs


def checked(name: str, kind: str, url: str | None, *, has_key: bool) -> Provider:
    provider_kind = parse_choice(ProviderKind, kind, "kind of provider")
    if provider_kind is ProviderKind.OPENAI_COMPATIBLE and not url:
        raise Invalid("an OpenAI-compatible provider needs its URL", hint="as --url http://127.0.0.1:11434/v1")
    if not (has_key or url):
        raise Invalid(f"{provider_kind} needs an API key", hint="the CLI reads it from standard input")
    return Provider(name, provider_kind, inputs.url(url, gets_secret=has_key) if url else None)


def named(session: Session, name: str | None) -> Provider:
    known = PROVIDERS.all(session.state)
    if provider := known.get((name or "").lower()) or (name is None and len(known) == 1 and next(iter(known.values()))):
        return provider
    hint = suggest(name or "", known) if known else "add one with: mustered provider add NAME --kind KIND"
    raise NotFound(f"there is no provider “{name}”" if name else "say which provider", hint=hint)
