export { formatWarning, type Warning } from "./asc/report.ts";
export { type Build, type BuildOptions, build } from "./build/index.ts";
export { UserError } from "./errors/user-error.ts";
export { type InitOptions, init, type Project } from "./init/index.ts";
export { disassemble, type Inspection, inspect } from "./inspect/index.ts";
export { type RunFileOptions, type RunResult, run } from "./run/index.ts";
export { type Sealed, type SealOptions, seal } from "./seal/index.ts";
export { readFolders } from "./seal/pack.ts";
export { type ServeEvent, type ServeOptions, type Server, serve } from "./serve/index.ts";
