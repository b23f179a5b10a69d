import ronto from "ronto/vite";
import { defineConfig } from "vitest/config";

export default defineConfig({ plugins: [ronto()] });
