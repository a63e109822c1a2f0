#include "heap/heap_ledger.hpp"

#include <algorithm>
#include <cmath>

namespace sprof {
namespace {

// docs/heap.md states these two.
constexpr std::chrono::milliseconds kLastingAge(100);
constexpr uint64_t kBlocksOfAPile = 4;

void remove_from(Value& sum, const Value& part) {
  sum = {sum.amount - part.amount, sum.samples - part.samples,
         std::max(sum.variance - part.variance, 0.0)};
  if (sum.samples == 0) sum = {};  // Rounding may have left some variance.
}

}  // namespace

HeapEstimate HeapEstimate::of(uint64_t size, double chance, double dither) {
  const auto value = [&](double each) {
    const double weight = each / chance;
    return Value{static_cast<int64_t>(weight + dither), 1, weight * weight * (1 - chance)};
  };
  if (chance == 1) return {{static_cast<int64_t>(size), 1, 0}, {1, 1, 0}};
  return {value(double(size)), value(1)};
}

void HeapEstimate::add(const HeapEstimate& other) {
  bytes += other.bytes;
  blocks += other.blocks;
}

void HeapEstimate::remove(const HeapEstimate& other) {
  remove_from(bytes, other.bytes);
  remove_from(blocks, other.blocks);
}

HeapLedger::Block::~Block() {
  ledger_.stop_discounting(*this);
}

HeapEstimate HeapLedger::Block::counted() const {
  return HeapEstimate::of(size_, counts_in_full_ ? odds_.actual : odds_.unwidened, odds_.dither);
}

size_t HeapLedger::SiteHash::operator()(const AllocationSite& site) const {
  auto hash = static_cast<size_t>(site.thread.tid);
  for (const Frame& frame : site.frames) hash = (hash ^ frame.address.value) * 0x100000001b3;
  return hash;
}

HeapLedger::BlockPointer HeapLedger::add(AllocationSite site, uint64_t size, SampleOdds odds,
                                         Instant time, uint64_t address_space_size) {
  if (accounts_.size() > accounts_worth_a_sweep_) drop_empty_accounts();
  const Account blank{.is_mapping = site.is_mapping, .peak_number = peak_number_};
  Account& account = accounts_.try_emplace(std::move(site), blank).first->second;
  BlockPointer block(new Block(*this, account, size, odds));
  if (odds.is_widened()) {
    block->counts_in_full_ = false;
    account.discounted.push_back(block.get());
    if (double(size) / odds.actual <= double(address_space_size)) {
      block->waiting_place_ = waiting_.emplace(waiting_.end(), time, block.get());
    }
  }
  change(account, {}, block->counted());
  const bool has_piled_up = account.discounted.size() >= kBlocksOfAPile;
  while (has_piled_up && !account.discounted.empty()) count_in_full(*account.discounted.back());
  note_size(time);
  return block;
}

HeapLedger::BlockPointer HeapLedger::add_part_of(const Block& whole, uint64_t size, Instant time) {
  BlockPointer part(new Block(*this, whole.account_, size, whole.odds_));
  part->counts_in_full_ = whole.counts_in_full_;
  if (!part->counts_in_full_) whole.account_.discounted.push_back(part.get());
  if (whole.waiting_place_) {
    const auto place = *whole.waiting_place_;
    part->waiting_place_ = waiting_.emplace(place, place->first, part.get());
  }
  change(whole.account_, {}, part->counted());
  note_size(time);
  return part;
}

void HeapLedger::free(BlockPointer block, Instant time) {
  if (!block) return;
  change(block->account_, block->counted(), {});
  note_size(time);
}

void HeapLedger::leave(BlockPointer block, Instant time) {
  const HeapEstimate counted = block->counted();
  block->counts_in_full_ |= block->waiting_place_.has_value();
  block->account_.left.add(block->counted());
  change(block->account_, counted, {});
  note_size(time);
}

void HeapLedger::let_time_pass(Instant time) {
  while (!waiting_.empty() && time - waiting_.front().first >= kLastingAge) {
    count_in_full(*waiting_.front().second);
    note_size(time);
  }
}

void HeapLedger::count_in_full(Block& block) {
  const HeapEstimate discounted = block.counted();
  block.counts_in_full_ = true;
  change(block.account_, discounted, block.counted());
  stop_discounting(block);
}

void HeapLedger::stop_discounting(Block& block) {
  if (block.waiting_place_) waiting_.erase(*std::exchange(block.waiting_place_, std::nullopt));
  std::erase(block.account_.discounted, &block);
}

Value HeapLedger::at_peak(const Account& account) const {
  if (account.is_mapping) return {};
  return account.peak_number == peak_number_ ? account.at_peak : account.live.bytes;
}

// An account notes its share of a peak only when it next changes, so a new peak costs nothing.
void HeapLedger::change(Account& account, const HeapEstimate& removed, const HeapEstimate& added) {
  account.at_peak = at_peak(account);
  account.peak_number = peak_number_;
  account.live.add(added);
  account.live.remove(removed);
  if (!account.is_mapping) size_ += added.bytes.amount - removed.bytes.amount;
}

void HeapLedger::note_size(Instant time) {
  history_.add(time, size_);
  if (size_ <= peak_size_) return;
  peak_size_ = size_;
  ++peak_number_;
}

void HeapLedger::clear(Instant time) {
  for (auto& [site, account] : accounts_) account.left = {};
  peak_size_ = size_;
  ++peak_number_;
  history_ = {};
  note_size(time);
  drop_empty_accounts();
}

void HeapLedger::drop_empty_accounts() {
  constexpr size_t kFewAccounts = 1000;
  std::erase_if(accounts_, [&](const auto& entry) {
    const Account& account = entry.second;
    return account.live.blocks.samples + account.left.blocks.samples + at_peak(account).samples ==
           0;
  });
  accounts_worth_a_sweep_ = 2 * accounts_.size() + kFewAccounts;
}

std::vector<HeapLedger::Row> HeapLedger::rows() const {
  std::vector<Row> rows;
  for (const auto& [site, account] : accounts_) {
    Row row{site, account.live, at_peak(account)};
    row.in_use.add(account.left);
    if (row.in_use.blocks.samples + row.at_peak.samples != 0) rows.push_back(row);
  }
  return rows;
}

}  // namespace sprof
