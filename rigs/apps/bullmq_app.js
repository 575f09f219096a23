// bullmq_app.js work QUEUES | send QUEUES COUNT RATE
// The same jobs and faults as in shop.py.
const { existsSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { Queue, Worker } = require("bullmq");

const url = new URL(process.env.BROKER_URL);
const connection = { host: url.hostname, port: Number(url.port) };
const [command, names, count, rate] = process.argv.slice(2);

async function run(job) {
  if (job.name === "sync_account" && existsSync("fail")) throw new TypeError("no such account");
  while (existsSync("hang")) await sleep(200);
  await sleep(100 + 400 * Math.random());
}

async function work() {
  const workers = names.split(",").map((name) => new Worker(name, run, { connection, concurrency: 2 }));
  process.on("SIGTERM", () => Promise.all(workers.map((worker) => worker.close())));
  await Promise.all(workers.map((worker) => worker.waitUntilReady()));
  console.log(`ready:${process.pid}`);
}

async function send() {
  const defaultJobOptions = { attempts: 2, backoff: 500, removeOnComplete: true };
  const queues = names.split(",").map((name) => new Queue(name, { connection, defaultJobOptions }));
  for (let number = 0; number < count; number++) {
    const job = number % 3 === 0 ? "sync_account" : "send_receipt";
    for (const queue of queues) await queue.add(job, { card: "card-4111" });
    if (Number(rate)) await sleep((-1000 * Math.log(1 - Math.random())) / rate);
  }
  await Promise.all(queues.map((queue) => queue.close()));
}

({ work, send })[command]();
