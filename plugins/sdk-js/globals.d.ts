/** Writes to the plugin's log, from within a call. */
declare const console: Record<"log" | "debug" | "info" | "warn" | "error", (...values: unknown[]) => void>;
