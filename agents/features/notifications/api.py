"""/api/v1/notification-channels/."""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter
from rest_framework.viewsets import ReadOnlyModelViewSet

from agents.api.requests import ID_PATTERN, caller, parsed
from agents.features.notifications import actions
from agents.features.notifications.models import Channel, Delivery, Need
from agents.features.notifications.queries import channels_for
from agents.queries.access import get_repository


class DeliverySerializer(serializers.ModelSerializer):
    state = serializers.CharField(help_text="pending, sent or failed.")

    class Meta:
        model = Delivery
        fields = ["id", "state", "attempts", "problem", "created"]


class ChannelSerializer(serializers.ModelSerializer):
    kind = serializers.CharField(help_text="email or webhook.")
    needs = serializers.ListField(child=serializers.ChoiceField(Need.values))
    last_delivery = serializers.SerializerMethodField()

    class Meta:
        model = Channel
        fields = [
            *("id", "kind", "user", "repository", "host", "needs", "only_own_tasks"),
            *("added_by", "created", "last_delivery"),
        ]

    @extend_schema_field(DeliverySerializer(allow_null=True))
    def get_last_delivery(self, channel: Channel) -> object:
        latest = getattr(channel, "latest", None)
        return DeliverySerializer(latest[0]).data if latest else None


class AddedChannelSerializer(ChannelSerializer):
    signing_secret = serializers.SerializerMethodField(help_text="Given only here.")

    class Meta(ChannelSerializer.Meta):
        fields = [*ChannelSerializer.Meta.fields, "signing_secret"]

    def get_signing_secret(self, channel: Channel) -> str | None:
        return self.context["signing_secret"]


class ChannelChoices(serializers.Serializer):
    needs = serializers.ListField(
        child=serializers.ChoiceField(Need.values), required=False, min_length=1, max_length=3
    )
    only_own_tasks = serializers.BooleanField(required=False, allow_null=True)


class NewChannel(ChannelChoices):
    email = serializers.BooleanField(required=False, help_text="Turns on the caller's e-mail.")
    url = serializers.CharField(required=False, help_text="Adds a webhook, by default theirs.")
    repository = serializers.IntegerField(required=False, min_value=1, max_value=2**31 - 1)
    for_installation = serializers.BooleanField(required=False)

    def validate(self, fields: dict[str, object]) -> dict[str, object]:
        if bool(fields.get("email")) == ("url" in fields):
            raise serializers.ValidationError('Give either "email": true or a "url".')
        owners = [fields.get(name) for name in ("email", "repository", "for_installation")]
        if sum(map(bool, owners)) > 1:
            raise serializers.ValidationError(
                'Give only one of "email", "repository" and "for_installation".'
            )
        return fields


class Channels(ReadOnlyModelViewSet):
    """The ways in which the caller, and the repositories that they maintain, are told."""

    queryset = Channel.objects.none()
    serializer_class = ChannelSerializer
    lookup_value_regex = ID_PATTERN

    def get_queryset(self) -> QuerySet[Channel]:
        if getattr(self, "swagger_fake_view", False):
            return super().get_queryset()
        return channels_for(caller(self.request))

    @extend_schema(request=NewChannel, responses={201: AddedChannelSerializer})
    def create(self, request: Request) -> Response:
        user, fields = caller(request), parsed(NewChannel, request.data)
        needs, only_own = fields.get("needs", Need.values), fields.get("only_own_tasks", False)
        if fields.get("email"):
            channel, secret = actions.turn_on_email(user, needs, only_own_tasks=only_own), None
        else:
            named = fields.get("repository")
            channel, secret = actions.add_webhook(
                user,
                fields["url"],
                needs,
                only_own_tasks=only_own,
                repository=get_repository(user, named) if named else None,
                for_installation=fields.get("for_installation", False),
            )
        added = AddedChannelSerializer(channel, context={"signing_secret": secret})
        return Response(added.data, status=201)

    @extend_schema(request=ChannelChoices, responses=ChannelSerializer)
    def partial_update(self, request: Request, pk: str) -> Response:
        choices = parsed(ChannelChoices, request.data)
        channel = actions.change_channel(caller(request), int(pk), **choices)
        return Response(ChannelSerializer(channel).data)

    def destroy(self, request: Request, pk: str) -> Response:
        actions.remove_channel(caller(request), int(pk))
        return Response(status=204)

    @extend_schema(request=None, responses={202: DeliverySerializer})
    @action(detail=True, methods=["post"])
    def test(self, request: Request, pk: str) -> Response:
        """Queues a test message. The channel's `last_delivery` then says how it fared."""
        delivery = actions.send_test(caller(request), int(pk))
        return Response(DeliverySerializer(delivery).data, status=202)


_router = SimpleRouter()
_router.register("notification-channels", Channels, basename="channel")
urlpatterns = _router.urls
