package text

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// ParseAge reads a duration, and also knows days and weeks.
func ParseAge(value string) (time.Duration, error) {
	inHours := regexp.MustCompile(`[\d.]+[dw]`).ReplaceAllStringFunc(value, func(part string) string {
		n, err := strconv.ParseFloat(part[:len(part)-1], 64)
		if err != nil {
			return part
		}
		if strings.HasSuffix(part, "w") {
			n *= 7
		}
		return fmt.Sprintf("%fh", n*24)
	})
	d, err := time.ParseDuration(inHours)
	if err != nil || d < 0 {
		return 0, errors.New("write a number and a unit: s, m (minutes), h, d or w")
	}
	return d, nil
}

// ParseTime reads an age, a date, or a time of day, which means the last such. They are in the zone of now.
func ParseTime(value string, now time.Time) (time.Time, error) {
	if age, err := ParseAge(value); err == nil {
		return now.Add(-age), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04", "2006-01-02T15:04:05"} {
		if t, err := time.ParseInLocation(layout, value, now.Location()); err == nil {
			return t, nil
		}
	}
	for _, layout := range []string{"15:04", time.TimeOnly} {
		clock, err := time.Parse(layout, value)
		if err != nil {
			continue
		}
		t := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0, now.Location())
		if t.After(now) {
			t = t.AddDate(0, 0, -1)
		}
		return t, nil
	}
	return time.Time{}, errors.New("write an age such as 2h or 3d, a time such as 14:30, or a date such as 2026-12-24 or '2026-12-24 15:04'")
}

// Age returns a duration in its largest unit, such as "5m" or "3d".
func Age(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < time.Minute:
		return fmt.Sprintf("%ds", max(d, 0)/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 2*day:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/day)
}
