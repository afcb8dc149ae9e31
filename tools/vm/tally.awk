# SPDX-License-Identifier: GPL-2.0-only
# Follows the output of guest/run-tests. Shows a line a test, and all the output of one that failed.
# Appends "PASSED FAILED SKIPPED" to the file named in `totals`.

function problem(text) {
	failed++
	output = output "    " text "\n"
}

function report(seconds) {
	printf "%s %s/%s: %d passed, %d failed, %d skipped (%s s)\n%s", failed ? "FAIL" : passed ? "ok  " : "skip",
		label, name, passed, failed, skipped, seconds, failed || verbose ? output : skips
	fflush()
	print passed, failed, skipped >>totals
	name = ""
}

$1 == "@begin" { name = $2; passed = failed = skipped = 0; plan = -1; output = skips = ""; next }
$1 == "@end" {
	if ($2 == 124)
		problem("The test ran out of time.")
	else if (plan < 0)
		problem("The test printed no plan.")
	else if (plan != passed + failed + skipped)
		problem("The test planned " plan " checks.")
	else if ($2 != 0 && !failed)
		problem("The test exited with status " $2 ".")
	else if (plan == 0 && !skips)
		problem("The test checked nothing.")
	if (plan == 0 && skips)
		skipped++
	report($3)
	next
}
name == "" { print; next }
NF { output = output "    " $0 "\n" }
/^1\.\.[0-9]+/ { plan = substr($1, 4) + 0 }
/^(ok |1\.\.0 ).*# *(SKIP|skip)/ { skips = skips "    " $0 "\n"; skipped += $1 == "ok"; next }
/^ok( |$)/ { passed++ }
/^not ok( |$)/ { failed++ }

END {
	if (name != "") {
		problem("The guest ended during this test.")
		report("?")
	}
}
