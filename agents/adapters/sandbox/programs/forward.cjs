// forward.py for an image that has only Node.
const fs = require("fs");
const net = require("net");

const names = process.argv.slice(2);
let waiting = names.length;
for (const name of names) {
  const server = net.createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const gateway = net.connect({ path: `./${name}`, allowHalfOpen: true });
    client.on("error", () => gateway.destroy()).pipe(gateway);
    gateway.on("error", () => client.destroy()).pipe(client);
  });
  server.listen(Number(name), "127.0.0.1", () => {
    if (--waiting === 0) fs.writeSync(1, "listening\n");
  });
}
