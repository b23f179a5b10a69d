export { OperatorCode as Op } from "wasmparser";
