"""Two rules of the standard's subscriptions that the library does not keep, and without which news is lost."""

from typing import Any

from asyncua import ua
from asyncua.server.monitored_item_service import MonitoredItemService, MonitoredItemValues
from asyncua.server.subscription_service import SubscriptionService

LEAST_EVENTS = 1000  # that wait for one client; cameras that share a switch fail in the same instant


class Subscriptions(SubscriptionService):  # type: ignore[misc]
    async def create_subscription(self, *arguments: Any, **options: Any) -> ua.CreateSubscriptionResult:
        result = await super().create_subscription(*arguments, **options)
        subscription = self.subscriptions[result.SubscriptionId]
        subscription.monitored_item_srv = _Items(subscription, self.aspace)
        return result


class _Items(MonitoredItemService):  # type: ignore[misc]
    def _is_deadband_exceeded(self, values: MonitoredItemValues, flt: ua.DataChangeFilter) -> bool:
        """A deadband never holds back a change of status, or a dead camera's last value would stay Good."""
        old, new = values.get_old_datavalue(), values.get_current_datavalue()
        if old is None or old.StatusCode != new.StatusCode or new.Value.Value is None:
            return True
        return bool(super()._is_deadband_exceeded(values, flt))

    def _create_events_monitored_item(self, params: ua.MonitoredItemCreateRequest) -> ua.MonitoredItemCreateResult:
        """For events, a queue of 1 asks for the least that the server needs, and not for only the latest."""
        if params.RequestedParameters.QueueSize == 1:
            params.RequestedParameters.QueueSize = LEAST_EVENTS
        return super()._create_events_monitored_item(params)
