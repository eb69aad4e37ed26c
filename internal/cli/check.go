package cli

import (
	"context"
	"fmt"
	"slices"

	"forecache/internal/check"
	"forecache/internal/meter"
)

type checkCmd struct {
	serveFlags
	JSON bool `help:"Print the findings as JSON."`
}

type checkReport struct {
	OK       bool            `json:"ok"`
	Findings []check.Finding `json:"findings"`
}

func (c checkCmd) Run(ctx context.Context, process Process) error {
	var report checkReport
	if settings, err := c.load(process); err != nil {
		report.Findings = check.Refused(err)
	} else {
		report.Findings = check.Run(ctx, settings)
	}
	report.OK = !slices.ContainsFunc(report.Findings, func(f check.Finding) bool { return f.Verdict == check.Fault })

	if c.JSON {
		if err := printJSON(process.Stdout, report); err != nil {
			return err
		}
	} else {
		for _, f := range report.Findings {
			fmt.Fprintf(process.Stdout, "%-8s %s: %s\n", f.Verdict, f.Subject, meter.Printable(f.Message))
		}
	}
	if !report.OK {
		return errReported
	}
	return nil
}
