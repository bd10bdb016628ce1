// As assorted.c, for net.wasm. Its arguments are the sizes and the arrays' lengths, in JSON.
const fs = require("fs");
const [sizes, lengths] = process.argv.slice(2).map(text => JSON.parse(text));
const compiled = new WebAssembly.Module(fs.readFileSync("net.wasm"));
const net = new WebAssembly.Instance(compiled, {}).exports;
const take = bytes => 65536 * net.memory.grow(Math.ceil(bytes / 65536));

const given = sizes.map(BigInt), bytes = net.net_run_workspace_bytes(0, ...given);
const members = [take(bytes), bytes, 0, take(net.net_variables_bytes()), 0, 0];
const context = take(24), arrays = lengths.map(take);
const views = arrays.map((start, i) => new Uint8Array(net.memory.buffer, start, lengths[i]));
new Uint32Array(net.memory.buffer, context).set(members);
views[0].set(fs.readFileSync("input"));
process.exitCode = net.net_reset(context) || net.net_run(context, ...given, ...arrays);
fs.writeFileSync("output", Buffer.concat(views.slice(1)));
