#!/bin/sh
# Starts $CHROMIUM so that a tab keeps its frame from one page to the next, which saves a fifth of the browser's work.
# Chromium heeds only one --disable-features, so this adds to Playwright's.
for argument; do
  shift
  case $argument in --disable-features=*) argument=$argument,RenderDocument ;; esac
  set -- "$@" "$argument"
done
exec "$CHROMIUM" "$@"
