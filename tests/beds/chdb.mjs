// A current ClickHouse engine behind as much of its HTTP interface as gputally uses. The engine is
// the library in ClickHouse's npm package chdb, which ./dev installs in build/chdb.
//
//   node chdb.mjs FOLDER PORT
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { buffer } from "node:stream/consumers";

const { Session } = createRequire(new URL("../../build/chdb/", import.meta.url))("chdb");
const [folder, port] = process.argv.slice(2);
const session = new Session(`${folder}/data`);

async function execute(body, settings) {
  let query = body.subarray(0, 1 << 18).toString("latin1");
  const insert = /^(INSERT INTO [^\n]*) (FORMAT \w+)\n/.exec(query);
  if (insert) {
    writeFileSync(`${folder}/rows`, body.subarray(insert[0].length));
    query = `${insert[1]} FROM INFILE '${folder}/rows' ${insert[2]}`;
  } else {
    query = body.toString();
  }
  for (const [name, value] of settings) {
    if (name !== "wait_end_of_query") session.query(`SET ${name} = ${value}`);
  }
  const format = / FORMAT (\w+)$/.exec(insert ? "" : query)?.[1] ?? "TabSeparated";
  return (await session.queryAsync(query, { format })).bytes();
}

// The library has one connection, so requests take turns.
let last = Promise.resolve();
createServer(async (request, response) => {
  const url = new URL(request.url, "http://bed");
  if (url.pathname === "/ping") return response.end("Ok.\n");
  const body = await buffer(request).catch(() => null);
  if (body === null) return;
  // The library has no users. This one may only read, as on the other beds.
  const isReader = request.headers.authorization === `Basic ${btoa("reader:")}`;
  if (isReader && !body.subarray(0, 6).equals(Buffer.from("SELECT")))
    return response.writeHead(500).end("Code: 164. Cannot execute query in readonly mode.");
  last = last
    .then(() => execute(body, url.searchParams))
    .then(
      (answer) => response.end(answer),
      (error) => response.writeHead(500).end(error.message),
    );
}).listen(port, "127.0.0.1");
