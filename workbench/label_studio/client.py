"""A connection to a Label Studio server."""

from collections.abc import Iterator
from contextlib import contextmanager
from json import JSONDecodeError
from typing import Any

import httpx
from label_studio_sdk import LabelStudio
from label_studio_sdk.core.api_error import ApiError

from workbench.store.access import Access, is_local
from workbench.store.project import Project
from workbench.support.errors import WorkbenchError

TIMEOUT = httpx.Timeout(120, connect=5)


def http_client(url: str, follow_redirects: bool = False) -> httpx.Client:
    """A proxy can read what passes over plain HTTP, and cannot reach this computer's ports."""
    by_proxy = url.startswith("https://") and not is_local(url)
    return httpx.Client(
        timeout=TIMEOUT,
        follow_redirects=follow_redirects,
        trust_env=by_proxy,
        verify=httpx.create_ssl_context(),
    )


@contextmanager
def connected(project: Project, access: Access) -> Iterator[Studio]:
    try:
        with http_client(access.url, follow_redirects=True) as http:
            yield Studio(project, access, http)
    except (ApiError, httpx.HTTPStatusError) as error:
        code = error.status_code if isinstance(error, ApiError) else error.response.status_code
        fix = "Nothing is lost; run it again later."
        if code in (401, 403):
            fix = "It refused the token. Pass a new one with --token."
        elif code == 404:
            fix = "Check that the URL is the server's front page."
        raise WorkbenchError(f"Label Studio at {access.url} answered {code}. {fix}") from None
    except (httpx.HTTPError, httpx.InvalidURL, JSONDecodeError) as error:
        raise WorkbenchError(
            f"Label Studio at {access.url} cannot be reached ({type(error).__name__}). "
            "Start it with `workbench up`, or check --url. Nothing is lost."
        ) from None


class Studio:
    def __init__(self, project: Project, access: Access, http: httpx.Client) -> None:
        self.project, self.access, self.http, self.url = project, access, http, access.url
        self.files = httpx.URL(access.url).path.rstrip("/") + "/data/"
        """Where a browser finds uploads, under whatever prefix the server has."""
        # A retried import would double its tasks.
        self.sdk: Any = LabelStudio(
            base_url=access.url, api_key=access.token, httpx_client=http, max_retries=0
        )

    def request(self, method: str, path: str, **options: Any) -> httpx.Response:
        """For what the SDK has no call for, or a slow one."""
        reply = self.http.request(
            method, self.url + path, headers=self.sdk.get_auth_headers(), **options
        )
        return reply.raise_for_status()

    def emails(self) -> dict[int, str]:
        return {user.id: user.email for user in self.sdk.users.list()}
