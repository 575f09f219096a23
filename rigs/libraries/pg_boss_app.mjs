// node pg_boss_app.mjs URL sample|produce|work [PACKAGE]
import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const [url, role, name = "pg-boss"] = process.argv.slice(2);
const library = await import(name);
const boss = new (library.PgBoss ?? library.default)(url);
boss.on("error", console.error);
await boss.start();
await boss.createQueue("undelivered");
await boss.createQueue("mail", role === "sample" ? { deadLetter: "undelivered" } : {});
await boss.createQueue("invoices");

async function perform([{ data }]) {
  while (data.task === "hang" || existsSync("hang")) await sleep(500);
  if (data.task === "fail" || existsSync("fail")) throw new TypeError("card 4242 was declined");
  await sleep(1000 * (data.seconds ?? 0));
}

if (role === "sample") {
  await boss.send("mail", { task: "pass" });
  await boss.send("mail", { task: "fail" }, { retryLimit: 0 });
  await boss.send("mail", { task: "fail" }, { retryLimit: 1, retryDelay: 3600 });
  await boss.send("mail", { task: "hang" });
  await boss.send("mail", { task: "pass" }, { startAfter: 3600 });
  await boss.send("invoices", { task: "pass" });
}
console.log("ready");
if (role === "produce") {
  for (;;) {
    await sleep(-1000 * Math.log(1 - Math.random()));
    await boss.send("mail", { seconds: 0.5 + Math.random() });
  }
}
for (let slot = 0; slot < 4; slot++) {
  await boss.work("mail", { pollingIntervalSeconds: 0.5 }, perform);
}
process.on("SIGTERM", () => boss.stop().then(() => process.exit()));
