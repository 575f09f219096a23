"""python procrastinate_app.py URL sample|produce|work"""

import asyncio
import random
import sys
from pathlib import Path

import procrastinate

url, role = sys.argv[1:]
app = procrastinate.App(connector=procrastinate.PsycopgConnector(conninfo=url))


@app.task(name="send", queue="mail")
async def send(task: str = "pass", seconds: float = 0) -> None:
    while task == "hang" or Path("hang").exists():
        await asyncio.sleep(0.5)
    if task == "fail" or Path("fail").exists():
        raise TypeError("card 4242 was declined")
    await asyncio.sleep(seconds)


@app.task(name="resend", queue="mail", retry=procrastinate.RetryStrategy(wait=3600))
async def resend() -> None:
    await send("fail")


async def main() -> None:
    async with app.open_async():
        if not await app.check_connection_async():
            await app.schema_manager.apply_schema_async()
        if role == "sample":
            for task in ("pass", "fail", "hang"):
                await send.defer_async(task=task)
            await resend.defer_async()
            await send.configure(schedule_in={"hours": 1}).defer_async()
            await send.configure(queue="invoices").defer_async()
        print("ready", flush=True)
        while role == "produce":
            await asyncio.sleep(random.expovariate(1))
            await send.defer_async(seconds=random.uniform(0.5, 1.5))
        await app.run_worker_async(queues=["mail"], concurrency=4)


asyncio.run(main())
