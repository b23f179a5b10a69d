import { writeDist } from "./dist.ts";

await writeDist();
