import { load } from "ronto";
import { worker } from "ronto/fetch";
import wasm from "./build/main.wasm";

export default worker(load(wasm), { bindings: ["EVENTS", "WEBHOOK_SECRET"], maxBodyBytes: 256 * 1024 });
