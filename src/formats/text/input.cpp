#include "formats/text/input.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "formats/text/compression.h"

namespace gputally {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// Files joined with cat have a byte-order mark at each joint.
std::string_view tidy(std::string_view line) {
  while (line.ends_with('\r')) line.remove_suffix(1);
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  return line;
}

}  // namespace

TextInput::TextInput(ByteSource& source) : source_(decompressing(source)), raw_(kHeadSize, '\0') {
  while (text_.size() < kHeadSize && fill()) {
  }
  choose_encoding();
  if (text_.starts_with(kByteOrderMark)) text_.erase(0, kByteOrderMark.size());
  carriage_returns_only_ = !contains(text_, "\n");
  if (carriage_returns_only_) std::ranges::replace(text_, '\r', '\n');

  constexpr std::size_t kBinaryProbe = 512;
  head_.binary = text_.find('\0') < kBinaryProbe;
  head_.text = is_utf8(text_) ? text_ : to_utf8(text_);
  head_.lines = split(head_.text, "\n");
  std::ranges::transform(head_.lines, head_.lines.begin(), tidy);
}

void TextInput::choose_encoding() {
  const auto zero = [&](std::size_t at) { return at < text_.size() && text_[at] == '\0'; };
  if (text_.starts_with("\xff\xfe") || (!zero(0) && zero(1) && !zero(2) && zero(3))) {
    encoding_ = Encoding::kUtf16Little;
  } else if (text_.starts_with("\xfe\xff") || (zero(0) && !zero(1) && zero(2) && !zero(3))) {
    encoding_ = Encoding::kUtf16Big;
  } else {
    return;
  }
  decode(std::exchange(text_, {}));
}

bool TextInput::fill() {
  text_.erase(0, std::exchange(at_, 0));
  const std::size_t count = source_->read(raw_);
  const auto old_size = std::ssize(text_);
  decode({raw_.data(), count});
  if (carriage_returns_only_) std::replace(text_.begin() + old_size, text_.end(), '\r', '\n');
  return count > 0;
}

void TextInput::decode(std::string_view bytes) {
  if (encoding_ == Encoding::kUtf8) {
    text_ += bytes;
    return;
  }
  undecoded_ += bytes;
  const std::size_t low = encoding_ == Encoding::kUtf16Little ? 0 : 1;
  const auto unit = [&](std::size_t at) {
    return static_cast<char32_t>(static_cast<unsigned char>(undecoded_[at + low]) |
                                 static_cast<unsigned char>(undecoded_[at + 1 - low]) << 8);
  };
  std::size_t at = 0;
  for (; at + 2 <= undecoded_.size(); at += 2) {
    char32_t code = unit(at);
    if ((code & 0xfc00) == 0xd800) {
      if (at + 4 > undecoded_.size()) break;
      if ((unit(at + 2) & 0xfc00) == 0xdc00) {
        at += 2;
        code = 0x10000 + ((code & 0x3ff) << 10) + (unit(at) & 0x3ff);
      }
    }
    append_utf8(text_, code >= 0xd800 && code <= 0xdfff ? U'\ufffd' : code);
  }
  undecoded_.erase(0, at);
}

std::optional<std::string_view> TextInput::next_line() {
  std::size_t length = 0;
  for (bool more = true;;) {
    const std::size_t end = text_.find('\n', at_ + length);
    length = std::min(end, text_.size()) - at_;
    if (length > kLongestLine) {
      ++line_number;
      throw Error("the line is over the limit of 1 MiB", "check that this is the file you meant");
    }
    if (end != std::string::npos || !more) break;
    more = fill();
  }
  if (at_ == text_.size()) return std::nullopt;
  const std::string_view line = tidy(std::string_view(text_).substr(at_, length));
  ended_abruptly_ = at_ + length == text_.size();
  at_ = std::min(at_ + length + 1, text_.size());
  ++line_number;
  if (is_utf8(line)) return line;
  recoded_ = to_utf8(line);
  return recoded_;
}

std::string_view TextInput::next_chunk() {
  while (at_ == text_.size() && fill()) {
  }
  return std::string_view(text_).substr(std::exchange(at_, text_.size()));
}

}  // namespace gputally
