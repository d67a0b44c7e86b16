"""The one list of chat services."""

from enum import StrEnum

from mustered.messaging.protocol import ChatService, Sending


class Service(StrEnum):
    TELEGRAM = "telegram"
    SLACK = "slack"

    def load(self) -> ChatService:
        match self:
            case Service.TELEGRAM:
                from mustered.messaging.telegram.service import Telegram

                return Telegram()
            case Service.SLACK:
                from mustered.messaging.slack.service import Slack

                return Slack()


def sending(name: str) -> Sending:
    return Service(name).load().sending
