// A separate process, started by tracing.ts, that reads a run's events from standard input and exports them as spans.
import { createInterface } from "node:readline";
import { OTLPTraceExporter as JsonExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtobufExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { VERSION } from "../../core/version.ts";
import { SpanRecorder } from "./spans.ts";

const SHUTDOWN_TIMEOUT_MS = 12_000;

const protocol = process.env.OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || process.env.OTEL_EXPORTER_OTLP_PROTOCOL;
const provider = new BasicTracerProvider({
  resource: defaultResource()
    .merge(resourceFromAttributes({ "service.name": "pawl", "service.version": VERSION }))
    .merge(detectResources({ detectors: [envDetector] })),
  spanProcessors: [new BatchSpanProcessor(protocol === "http/json" ? new JsonExporter() : new ProtobufExporter())],
});
const spans = new SpanRecorder(provider.getTracer("pawl", VERSION), process.argv[2] ?? "");

try {
  for await (const line of createInterface({ input: process.stdin })) spans.apply(JSON.parse(line));
} finally {
  spans.endOpenSpans();
  setTimeout(() => process.exit(), SHUTDOWN_TIMEOUT_MS);
  await provider.shutdown().finally(() => process.exit());
}
