"""Serves one file on loopback as a distant object store would: every reply starts late."""

import asyncio
import os
import re
import threading
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Served(NamedTuple):
    round: int  # 1 more than the latest round that had been answered when it arrived
    size: int


class FarServer:
    def __init__(self, path: Path, delay: float) -> None:
        self._data = memoryview(path.read_bytes())
        self.size = len(self._data)
        self._delay = delay
        self._served: list[Served] = []
        self._answered = 0
        self._loop = asyncio.new_event_loop()
        start = asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=1024)
        self._server = self._loop.run_until_complete(start)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}/{path.name}"
        os.environ["no_proxy"] = "127.0.0.1"

    def take_log(self) -> list[Served]:
        """The requests since the last call."""
        served, self._served, self._answered = self._served, [], 0
        return served

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._hang_up(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _hang_up(self) -> None:
        self._server.close()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.CancelledError, asyncio.IncompleteReadError, ConnectionError):
            while True:
                await self._answer(await reader.readuntil(b"\r\n\r\n"), writer)
        writer.close()

    async def _answer(self, request: bytes, writer: asyncio.StreamWriter) -> None:
        number, size = self._answered + 1, self.size
        first, end, head = 0, size, "200 OK"
        if asked := re.search(rb"Range: bytes=(\d*)-(\d+)", request):
            first = int(asked[1]) if asked[1] else max(0, size - int(asked[2]))
            end = min(size, int(asked[2]) + 1) if asked[1] else size
            head = f"206 Partial Content\r\nContent-Range: bytes {first}-{end - 1}/{size}"
        await asyncio.sleep(self._delay)
        self._served.append(Served(number, end - first))
        self._answered = max(self._answered, number)
        writer.write(
            f'HTTP/1.1 {head}\r\nETag: "1"\r\nContent-Length: {end - first}\r\n\r\n'.encode()
        )
        writer.write(self._data[first:end])
        await writer.drain()
