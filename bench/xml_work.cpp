// xml_work ORDERS: builds a document with pugixml, and writes, parses and queries it a few times.
#include <cstdio>
#include <cstdlib>
#include <pugixml.hpp>
#include <random>
#include <sstream>
#include <string>

namespace {

void add_orders(pugi::xml_node shop, long count) {
  std::minstd_rand random(static_cast<unsigned>(count));
  for (long number = 0; number < count; ++number) {
    pugi::xml_node order = shop.append_child("order");
    order.append_attribute("id") = number;
    order.append_attribute("state") = random() % 5 == 0 ? "open" : "sent & paid";
    order.append_child("customer").text() =
        ("Customer <" + std::to_string(random() % 97) + ">").c_str();
    for (auto items = random() % 6; items > 0; --items) {
      pugi::xml_node item = order.append_child("item");
      item.append_attribute("kind") = random() % 3 == 0 ? "book" : "tool";
      item.append_child("note").text() = std::string(random() % 60, 'x').c_str();
    }
  }
}

}  // namespace

int main(int count, char** words) {
  if (count != 2) return 2;
  pugi::xml_document document;
  add_orders(document.append_child("shop"), std::strtol(words[1], nullptr, 10));
  size_t found = 0;
  for (int round = 0; round < 10; ++round) {
    std::ostringstream text;
    document.save(text);
    if (!document.load_string(text.str().c_str())) return 1;
    for (const char* query :
         {"//order[@state='open']/item[@kind='book']", "//customer[contains(., '<4')]/..",
          "/shop/order[count(item) > 3]/item[last()]",
          "//note[string-length() > 50] | //customer"}) {
      found += document.select_nodes(query).size();
    }
  }
  std::printf("%zu\n", found);
}
