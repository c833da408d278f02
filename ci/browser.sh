#!/usr/bin/env bash
# Install the browser in which tests/cli/test_report.py opens the report.
source "$(dirname "$0")/common.sh"

debian chromium
