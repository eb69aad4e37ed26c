package source

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// statedTotal returns the number of rows that a page says there are in all, and where it says so.
func statedTotal(header http.Header, document gjson.Result) (total int, where string) {
	consider := func(place, text string) {
		if n, err := strconv.Atoi(text); err == nil && n > total {
			total, where = n, place
		}
	}
	for _, name := range []string{"X-Total-Count", "X-Total", "Total-Count", "X-WP-Total", "X-Pagination-Total-Count"} {
		consider(name, header.Get(name))
	}
	if span := header.Get("Content-Range"); !strings.HasPrefix(span, "bytes") {
		_, size, _ := strings.Cut(span, "/")
		consider("Content-Range", size)
	}
	eachPagingField(document, "", func(path, name string, value gjson.Result) {
		switch name {
		case "total", "count", "totalcount", "totalitems", "totalelements", "totalresults", "totalrecords",
			"totalentries", "totalsize", "odatacount", "items":
			consider(path, value.String())
		}
	})
	return total, where
}

// signOfMore returns the path of a field which says that another page follows, or "".
func signOfMore(document gjson.Result) (where string) {
	denied := false
	eachPagingField(document, "", func(path, name string, value gjson.Result) {
		switch name {
		case "hasmore", "more", "hasnext", "hasnextpage", "istruncated", "truncated":
			if value.Type == gjson.True {
				where = path
			}
			denied = denied || value.Type == gjson.False
		case "next", "nexturl", "nextlink", "nextpage", "nextpageurl", "nextcursor", "nexttoken", "nextpagetoken",
			"nextoffset", "odatanextlink":
			if value.IsObject() && len(value.Map()) > 0 || continuation(value) != "" {
				where = path
			}
		}
	})
	if denied {
		return ""
	}
	return where
}

// continuation returns a next link or cursor, or "" for each way that APIs have to say that there is none.
func continuation(value gjson.Result) string {
	switch {
	case value.IsObject():
		return value.Get("href").Str
	case value.Type == gjson.Number && value.Num > 0:
		return value.Raw
	}
	return value.Str
}

// eachPagingField visits the fields of an object and of the objects in which APIs keep their paging. The name is in
// lower case and has only letters, so that total_count and totalCount are one.
func eachPagingField(object gjson.Result, prefix string, visit func(path, name string, value gjson.Result)) {
	if !object.IsObject() || strings.Count(prefix, ".") > 2 {
		return
	}
	object.ForEach(func(key, value gjson.Result) bool {
		name := strings.Map(lowerLetter, key.Str)
		switch name {
		case "meta", "metadata", "responsemetadata", "links", "page", "paging", "pagination", "pageinfo", "info",
			"data", "result":
			eachPagingField(value, prefix+key.Str+".", visit)
		default:
			if !value.IsArray() {
				visit(prefix+key.Str, name, value)
			}
		}
		return true
	})
}

func lowerLetter(r rune) rune {
	if lower := r | 0x20; 'a' <= lower && lower <= 'z' {
		return lower
	}
	return -1
}
