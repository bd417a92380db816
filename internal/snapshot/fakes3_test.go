package snapshot

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"strings"
	"sync"
	"testing"
)

// fakeS3 serves one bucket from memory, and fails on demand.
type fakeS3 struct {
	*httptest.Server
	mu      sync.Mutex
	objects map[string][]byte
	// intercept reports whether it has answered the request.
	intercept func(http.ResponseWriter, *http.Request) bool
}

func newFakeS3(t *testing.T) *fakeS3 {
	f := &fakeS3{objects: map[string][]byte{}}
	f.Server = httptest.NewServer(f)
	t.Cleanup(f.Close)
	return f
}

// on answers the requests with this method whose paths end in suffix. It replaces the last such rule.
func (f *fakeS3) on(method, suffix string, answer http.HandlerFunc) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		matches := answer != nil && r.Method == method && strings.HasSuffix(r.URL.Path, suffix)
		if matches {
			answer(w, r)
		}
		return matches
	}
}

func (f *fakeS3) heal() { f.on("", "", nil) }

// refusal repeats the keys, as some servers do.
func refusal(status int, code string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>No, %s with %s.</Message></Error>",
			code, r.Header.Get("Authorization"), secretKey)
	}
}

func (f *fakeS3) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	bucket, key, _ := strings.Cut(r.URL.Path[1:], "/")
	data, exists := f.objects[key]
	switch {
	case f.intercept != nil && f.intercept(w, r):
	case !strings.Contains(r.Header.Get("Authorization"), "Credential="+accessKey+"/"):
		refusal(http.StatusForbidden, "InvalidAccessKeyId")(w, r)
	case bucket != bucketName:
		refusal(http.StatusNotFound, "NoSuchBucket")(w, r)
	case r.URL.Query().Has("location"):
		fmt.Fprint(w, "<LocationConstraint/>")
	case key == "":
		f.list(w, r.URL.Query().Get("prefix"))
	case r.Method == http.MethodPut:
		// Over plain HTTP the client signs chunks, framed as HTTP's own are.
		f.objects[key], _ = io.ReadAll(httputil.NewChunkedReader(r.Body))
	case r.Method == http.MethodDelete:
		delete(f.objects, key)
		w.WriteHeader(http.StatusNoContent)
	case exists:
		http.ServeContent(w, r, "", at(12), bytes.NewReader(data))
	default:
		refusal(http.StatusNotFound, "NoSuchKey")(w, r)
	}
}

func (f *fakeS3) list(w io.Writer, prefix string) {
	type object struct {
		Key, LastModified string
		Size              int
	}
	var result struct {
		XMLName  xml.Name `xml:"ListBucketResult"`
		Contents []object
	}
	for key, data := range f.objects {
		if strings.HasPrefix(key, prefix) {
			result.Contents = append(result.Contents, object{key, "2026-01-02T12:00:00Z", len(data)})
		}
	}
	_ = xml.NewEncoder(w).Encode(result)
}
