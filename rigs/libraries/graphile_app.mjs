// node graphile_app.mjs URL sample
import { run } from "graphile-worker";

const fail = () => {
  throw new TypeError("card 4242 was declined");
};
const runner = await run({
  connectionString: process.argv[2],
  concurrency: 4,
  taskList: { pass() {}, fail, hang: () => new Promise(() => {}) },
});
await runner.addJob("pass");
await runner.addJob("fail", {}, { maxAttempts: 1 });
await runner.addJob("fail", {}, { maxAttempts: 25 });
await runner.addJob("hang");
await runner.addJob("pass", {}, { runAt: new Date(Date.now() + 3600_000) });
await runner.addJob("bill", {}, { queueName: "invoices" });
console.log("ready");
