package spec_test

import (
	"testing"
	"time"

	"keelson.dev/keelson/internal/expect"
)

func TestMaintenanceWindows(t *testing.T) {
	const weekend = `{timeZone: Europe/Berlin, windows: [{days: Sat, start: 22:00, duration: 6h}, {days: [sun], ` +
		`start: "3:00", duration: 2h}]}`
	for name, c := range map[string]struct{ maintenance, now, opens, closes string }{
		"the next":                {weekend, "2030-01-02T12:00:00Z", "2030-01-05T21:00:00Z", "2030-01-06T03:00:00Z"},
		"open past midnight":      {weekend, "2030-01-06T00:30:00Z", "2030-01-05T21:00:00Z", "2030-01-06T03:00:00Z"},
		"the one that ends later": {weekend, "2030-01-06T02:30:00Z", "2030-01-06T02:00:00Z", "2030-01-06T04:00:00Z"},
		"just closed":             {weekend, "2030-01-06T04:00:00Z", "2030-01-12T21:00:00Z", "2030-01-13T03:00:00Z"},
		"in summer time":          {weekend, "2030-07-03T12:00:00Z", "2030-07-06T20:00:00Z", "2030-07-07T02:00:00Z"},
		"daily, in UTC": {
			"{windows: [{start: 00:00, duration: 1h}]}", "2030-01-31T01:00:00Z", "2030-02-01T00:00:00Z",
			"2030-02-01T01:00:00Z",
		},
	} {
		t.Run(name, func(t *testing.T) {
			now, err := time.Parse(time.RFC3339, c.now)
			expect.Same(t, nil, err)
			opens, closes := parse(t, complete("maintenance: "+c.maintenance)).Maintenance.Next(now)
			expect.Same(t, c.opens+" "+c.closes, opens.UTC().Format(time.RFC3339)+" "+closes.UTC().Format(time.RFC3339))
		})
	}
}
