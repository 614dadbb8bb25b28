package main

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const day = 24 * time.Hour

// ageFlag is a duration that also knows days and weeks. Zero is the shortest
// age there is, since to the library it would mean no limit.
type ageFlag time.Duration

func (f *ageFlag) Type() string { return "age" }

func (f *ageFlag) String() string {
	switch d := time.Duration(*f); {
	case d == 0:
		return ""
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	default:
		return d.Round(time.Millisecond).String()
	}
}

func (f *ageFlag) Set(value string) error {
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
		return errors.New("write a number and a unit: s, m (minutes), h, d or w")
	}
	*f = ageFlag(max(d, 1))
	return nil
}

// sizeFlag is a number of bytes above zero.
type sizeFlag int64

func (f *sizeFlag) Type() string { return "size" }

func (f *sizeFlag) String() string { return strconv.FormatInt(int64(*f), 10) }

func (f *sizeFlag) Set(value string) error {
	n, err := humanize.ParseBytes(value)
	// The parser would drop a comma, which to many people is the decimal point.
	if err != nil || n == 0 || n > math.MaxInt64 || strings.Contains(value, ",") {
		return errors.New("write a size above zero, such as 500MiB or 1.5GB")
	}
	*f = sizeFlag(n)
	return nil
}

// sinceFlag is a time, given as an age or as a date in the local zone.
type sinceFlag time.Time

func (f *sinceFlag) Type() string   { return "when" }
func (f *sinceFlag) String() string { return "" }

func (f *sinceFlag) Set(value string) error {
	var age ageFlag
	if age.Set(value) == nil {
		*f = sinceFlag(time.Now().Add(-time.Duration(age)))
		return nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04", "2006-01-02T15:04:05"} {
		if t, err := time.ParseInLocation(layout, value, time.Local); err == nil {
			*f = sinceFlag(t)
			return nil
		}
	}
	return errors.New("write an age such as 2h or 3d, or a date such as 2026-12-24 or '2026-12-24 15:04'")
}
