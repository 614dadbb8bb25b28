package s3test

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

const pageSize = 1000

// memory is as much of S3 as ckpt and its tests use. It checks the key's name, but no signature.
type memory struct {
	*Server
	mu      sync.Mutex
	objects map[string][]byte
}

// Refuse answers with one of S3's errors.
func Refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>refused</Message></Error>", code)
}

func (m *memory) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	bucket, key, _ := strings.Cut(r.URL.Path[1:], "/")
	m.mu.Lock()
	defer m.mu.Unlock()
	switch data, found := m.objects[key]; {
	case !strings.Contains(r.Header.Get("Authorization"), "Credential="+m.Key+"/"):
		Refuse(w, http.StatusForbidden, "InvalidAccessKeyId")
	case bucket != m.Bucket:
		Refuse(w, http.StatusNotFound, "NoSuchBucket")
	case key == "":
		m.list(w, r)
	case r.Method == http.MethodPut && err == nil:
		m.objects[key] = body
	case r.Method == http.MethodDelete:
		delete(m.objects, key)
		w.WriteHeader(http.StatusNoContent)
	case found:
		http.ServeContent(w, r, "", time.Now(), bytes.NewReader(data))
	default:
		Refuse(w, http.StatusNotFound, "NoSuchKey")
	}
}

func (m *memory) list(w http.ResponseWriter, r *http.Request) {
	type object struct {
		Key  string
		Size int
	}
	var page struct {
		XMLName               xml.Name `xml:"ListBucketResult"`
		Contents              []object
		IsTruncated           bool
		NextContinuationToken string
	}
	for _, key := range slices.Sorted(maps.Keys(m.objects)) {
		if !strings.HasPrefix(key, r.FormValue("prefix")) || key <= r.FormValue("continuation-token") {
			continue
		}
		page.IsTruncated = len(page.Contents) == pageSize
		if page.IsTruncated {
			break
		}
		page.Contents = append(page.Contents, object{key, len(m.objects[key])})
		page.NextContinuationToken = key
	}
	_ = xml.NewEncoder(w).Encode(page)
}
