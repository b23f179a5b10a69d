import { load } from "ronto";
import { handler } from "ronto/fetch";
import wasm from "./build/assign.wasm";

export default { fetch: handler(load(wasm), { maxBodyBytes: 64 * 1024 }) };
