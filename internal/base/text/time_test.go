package text_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ckpt/ckpt/internal/base/text"
)

func TestParseTimeReadsAgesDatesAndTheLastSuchTimeOfDay(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.FixedZone("", 2*60*60))
	for input, want := range map[string]string{
		"10m":                  "2026-03-01 11:50:00",
		"1d12h":                "2026-02-28 00:00:00",
		"1w":                   "2026-02-22 12:00:00",
		"9:05":                 "2026-03-01 09:05:00",
		"12:00":                "2026-03-01 12:00:00",
		"14:30:15":             "2026-02-28 14:30:15",
		"2026-01-02":           "2026-01-02 00:00:00",
		"2026-01-02 15:04":     "2026-01-02 15:04:00",
		"2026-01-02T15:04:05Z": "2026-01-02 17:04:05",
	} {
		got, err := text.ParseTime(input, now)
		require.NoError(t, err, input)
		require.Equal(t, want, got.In(now.Location()).Format(time.DateTime), input)
	}
	for _, input := range []string{"", "10", "-1h", "25:00", "1.2.3d", "yesterday"} {
		_, err := text.ParseTime(input, now)
		require.ErrorContains(t, err, "such as 14:30", input)
	}
}
