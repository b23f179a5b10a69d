import { load } from "ronto";
import { worker } from "ronto/fetch";
import wasm from "./build/main.wasm";

export default worker(load(wasm), { bindings: ["LINKS", "ADMIN_TOKEN"] });
