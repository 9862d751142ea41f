"""The server's settings. Each is an option of `firstsight serve` and a `FIRSTSIGHT_*` variable."""

from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

DEFAULT_BUNDLE = Path("bundles/siglip2")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="FIRSTSIGHT_", env_ignore_empty=True, frozen=True)

    bundle: Path = Field(DEFAULT_BUNDLE, description="The bundle's folder.")
    database: str = Field("firstsight.db", repr=False, description="An SQLite file, or a PostgreSQL URL.")
    host: str = Field("127.0.0.1", min_length=1, description="Any address but loopback needs a key.")
    port: int = Field(8000, ge=0, le=65535, description="0 takes any free port.")
    device: Literal["cpu", "cuda"] = Field("cpu", description="cuda needs onnxruntime-gpu.")
    precision: Literal["auto", "fp32"] = Field("auto", description="auto uses int8 if it passes its check here.")
    runtime: Literal["auto", "onnxruntime"] = Field("auto", description="auto runs int8 in OpenVINO on x86.")
    workers: int | None = Field(None, ge=1, description="Photos worked on at once. By default, the CPU limit.")
    queue_size: int | None = Field(None, ge=0, description="Photos that may wait. By default, 64 a worker.")
    deadline: float = Field(15.0, gt=0, description="Seconds that a photo may wait before its request gets 429.")
    stall_seconds: float = Field(120.0, gt=0, description="A job that runs this long fails the liveness probe.")
    drain_seconds: int = Field(0, ge=0, description="How long to go on serving, not ready, after SIGTERM.")
    allow_no_key: bool = Field(False, description="Serve on any address without a key.")
    allowed_hosts: str = Field("", description="Domain names that may reach a server without a key, with commas.")
    log_format: Literal["auto", "json", "text"] = Field("auto", description="auto is text on a terminal only.")
    api_key: SecretStr | None = Field(None, description="May classify and read.")
    admin_key: SecretStr | None = Field(None, description="May also write.")

    @field_validator("api_key", "admin_key")
    @classmethod
    def _trim(cls, key: SecretStr | None) -> SecretStr | None:
        """A key read from a file often ends in a line break, which no header can carry."""
        return SecretStr(key.get_secret_value().strip()) or None if key else None

    @model_validator(mode="after")
    def _require_a_key(self) -> Self:
        if not (self.has_key or self.allow_no_key or is_loopback(self.host)):
            raise ValueError(
                f"anyone who can reach {self.host} could change the classes. Set FIRSTSIGHT_ADMIN_KEY (and "
                "FIRSTSIGHT_API_KEY for programs that only classify), or pass --allow-no-key."
            )
        return self

    @property
    def url(self) -> str:
        return f"http://[{self.host}]:{self.port}" if ":" in self.host else f"http://{self.host}:{self.port}"

    @property
    def has_key(self) -> bool:
        return bool(self.api_key or self.admin_key)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
