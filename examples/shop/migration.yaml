goal: Move the shop's payments to the gateway's second API.
protect: [gateway.mjs]
services:
  - { name: gateway, run: node gateway.mjs, ready: curl -sf http://127.0.0.1:8301/health, keep: true }
items:
  - id: migrate
    do: Make every module in payments/ use adapters/second.mjs, which takes cents, in place of adapters/first.mjs.
    check: node --test test/payments.test.mjs
